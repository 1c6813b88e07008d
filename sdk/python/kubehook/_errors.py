"""The exceptions that say how a call ends."""


class Error(Exception):
    """The base of kubehook's exceptions. Any other exception has the call retried, and is logged with its traceback."""

    permanent = False
    """Whether the host gives up on a call that ends with this."""


class TemporaryError(Error):
    """The host calls again after a backoff. Only this object waits."""


class PermanentError(Error):
    """Calling again would not help. The host logs and counts the failure."""

    permanent = True


class NotFoundError(TemporaryError):
    """There is no such object or kind, or the object has another UID."""


class ConflictError(TemporaryError):
    """The object exists already, or has changed, or another manager has set the field."""


class ForbiddenError(TemporaryError):
    """The plugin's grants, RBAC, a quota or an admission policy refused it. Any of those can change."""


class DecodeError(TemporaryError, ValueError):
    """An HTTP body or a value in `state` is not JSON."""


class InvalidError(PermanentError):
    """The request is wrong as it stands."""


class PartialObjectError(PermanentError):
    """The plugin read a part that a partial object lacks."""


class ThrottledError(TemporaryError):
    """The plugin's writes keep triggering it, so the host holds this one back."""


class UnavailableError(TemporaryError):
    """There was no answer, or a cache has not synced. A write may still have been made."""
