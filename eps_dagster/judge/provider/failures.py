"""These errors say how a request to the provider can fail, without importing its SDK."""

from eps_dagster.errors import EpsError


class TransportFailure(EpsError):
    """A request brought nothing usable back, retries included."""

    def __init__(self, reason: str, detail: str, *, was_declined: bool) -> None:
        super().__init__(detail)
        self.reason = reason  # one of the reasons for a missing score
        self.was_declined = was_declined  # if not, the provider may have acted on it


class NotFound(TransportFailure):
    """The provider has no such model or batch, at least for this key."""
