"""How a build reports while it runs."""


class Progress:
    """This one keeps what it hears to itself."""

    def update(self, done: int, total: int, unit: str) -> None:
        """Work inside the asset being built, such as rollouts generated."""

    def warn(self, message: str) -> None:
        """Something that the user should know now, although the build goes on."""
