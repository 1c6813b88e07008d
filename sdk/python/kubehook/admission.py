"""The request that the API server is about to admit, for a plugin whose settings have `admission`.

A policy's `on.create` gets the submitted object, and a failing finding refuses the request. These calls can read caches
and log. They cannot write, read live or send HTTP requests.
"""

from dataclasses import dataclass

from wit_world.imports import admission

from ._held import hold
from ._object import Object
from ._subscription import Operation
from ._wire import decode

__all__ = ["Operation", "Request", "User", "is_active", "old_object", "request"]


@dataclass(frozen=True)
class User:
    """Who makes a request."""

    username: str
    """Such as `system:serviceaccount:shop:deployer`."""
    uid: str
    """Tells two users of one name apart."""
    groups: list[str]
    """The groups that the user is in."""
    extra: dict[str, list[str]]
    """What else the authenticator has said of the user."""


@dataclass(frozen=True)
class Request:
    """A request, without its object."""

    operation: Operation
    """What the request does. `on.delete` gets a `DELETE`, and may report."""
    subresource: str | None
    """For a Pod, `ephemeralcontainers` or `resize`."""
    dry_run: bool
    """Whether the API server will store nothing."""
    user: User
    """Who makes the request."""


def is_active() -> bool:
    """Whether this instance answers admission requests, and gets no events. It works in `on.startup`."""
    return admission.active()


def request() -> Request | None:
    """The request of this call. There is none in an audit, or for the old object of an update."""
    document = admission.request()
    if document is None:
        return None
    fields = decode(document)
    user = User(*(fields["user"][key] for key in ("username", "uid", "groups", "extra")))
    return Request(fields["operation"], fields["subresource"], fields["dryRun"], user)


def old_object() -> Object | None:
    """For an update, the object as it is stored."""
    handle = admission.old_object()
    return None if handle is None else hold(handle)
