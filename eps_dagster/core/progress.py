"""Report on a build while it runs."""

import logging


class Progress:
    """The base class shows nothing. A subclass overrides `update` and `show`."""

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def update(self, done: int, total: int, unit: str) -> None:
        """Report work inside the asset being built, such as rollouts generated."""

    def show(self, message: str, level: int) -> None:
        """Put a message before the user. The level is one of `logging`'s."""

    def show_once(self, message: str, level: int) -> None:
        if message not in self._shown:
            self._shown.add(message)
            self.show(message, level)

    def warn(self, message: str) -> None:
        """Say what the user should know now, although the build goes on."""
        self.show_once(message, logging.WARNING)
