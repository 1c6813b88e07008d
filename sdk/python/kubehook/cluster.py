"""Requests to the cluster. Each needs a grant, and none works in `on.startup` or `on.configure`.

A write can have preconditions. With `uid` it raises `NotFoundError` unless the object has that UID, and with
`resource_version` it raises `ConflictError` unless it has that version. A write to the object of the running call has
its UID by default, so it cannot bring that object back.

An apply or a patch goes to a `subresource` if it names one, or to the status if `status`. Each has its own grant.

Without a grant for `get`, the object that a write returns is `partial`: it has only its names, UID and version.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

from wit_world.imports import objects, reads, writes

from ._held import hold, pages
from ._names import Target, subresource_name, wire_target
from ._object import Object
from ._wire import Duration, ask, encode, encode_present, readable, seconds, text

__all__ = [
    "apply",
    "create",
    "delete",
    "get",
    "json_patch",
    "list",
    "merge_patch",
    "merge_status",
    "record_event",
    "set_condition",
    "strategic_merge_patch",
    "url",
]


def url() -> str:
    """The API server's URL. Unlike the rest, it needs no grant and works in any handler."""
    return reads.cluster_url()


def get(target: Target) -> Object | None:
    """One object, as it is now. It needs `get`."""
    handle = ask(reads.live, wire_target(target))
    return None if handle is None else hold(handle)


def list(
    api_version: str,
    kind: str,
    *,
    namespace: str | None = None,
    label_selector: str | None = None,
    field_selector: str | None = None,
    page_size: int | None = None,
) -> Iterator[Object]:
    """The objects that meet every condition, by one request a page. It needs `list`, and gives what that covers."""
    selection = encode_present(
        namespace=namespace, labelSelector=label_selector, fieldSelector=field_selector, limit=page_size
    )
    return pages(partial(reads.live_page, text(api_version, "an apiVersion"), text(kind, "a kind"), selection))


def create(body: dict[str, Any]) -> Object:
    """Creates an object, which may have a `generateName`. It needs `create`."""
    return hold(ask(writes.create, encode(body, "the body")))


def apply(
    body: dict[str, Any],
    *,
    status: bool = False,
    subresource: str | None = None,
    force: bool = True,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Object:
    """Server-side apply. It needs `patch`, and without a UID `create` too.

    Unless `force`, it raises `ConflictError` where another manager has set a field.
    """
    options = _options(
        uid, resource_version, subresource=subresource_name(subresource, status), force=None if force else False
    )
    return hold(ask(writes.apply, encode(body, "the body"), options))


def merge_patch(
    target: Target,
    patch: dict[str, Any],
    *,
    status: bool = False,
    subresource: str | None = None,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Object:
    """A JSON merge patch, in which None removes a field. It needs `patch`."""
    options = _options(uid, resource_version, subresource=subresource_name(subresource, status))
    return hold(ask(writes.merge_patch, wire_target(target), encode(patch, "the patch"), options))


def json_patch(
    target: Target,
    operations: Sequence[dict[str, Any]],
    *,
    status: bool = False,
    subresource: str | None = None,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Object:
    """A JSON patch. It needs `patch`."""
    options = _options(uid, resource_version, subresource=subresource_name(subresource, status))
    return hold(ask(writes.json_patch, wire_target(target), encode(operations, "the patch"), options))


def strategic_merge_patch(
    target: Target,
    patch: dict[str, Any],
    *,
    status: bool = False,
    subresource: str | None = None,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Object:
    """A patch of a built-in kind that merges lists such as `containers` by their keys. It needs `patch`."""
    options = _options(uid, resource_version, subresource=subresource_name(subresource, status))
    return hold(ask(writes.strategic_merge_patch, wire_target(target), encode(patch, "the patch"), options))


def merge_status(obj: Object, fields: dict[str, Any]) -> bool:
    """Merges fields into an object's status, and returns whether that changed it. If it would not, nothing is written.

    Each entry of `conditions` replaces the one of its `type`. It needs `patch` on the subresource `status`.
    """
    return ask(writes.merge_status, _borrow(obj), encode(fields, "the status"))


def set_condition(
    obj: Object, name: str, status: bool | Literal["True", "False", "Unknown"], reason: str, message: str = ""
) -> bool:
    """A `merge_status` of the condition whose type is `name`. The host sets its time and its observed generation."""
    condition = {"type": name, "status": status, "reason": reason, "message": readable(message)}
    return merge_status(obj, {"conditions": [condition]})


def delete(
    target: Target,
    *,
    orphan: bool = False,
    foreground: bool = False,
    grace_period: Duration | None = None,
    uid: str | None = None,
    resource_version: str | None = None,
) -> None:
    """Deletes an object, and in the background those that it owns. It needs `delete`.

    `orphan` leaves those, and `foreground` keeps the object until they have gone. A Pod has `grace_period` to stop.
    """
    options = _options(
        uid,
        resource_version,
        orphan=True if orphan else None,
        foreground=True if foreground else None,
        gracePeriodSeconds=seconds(grace_period),
    )
    ask(writes.delete, wire_target(target), options)


def record_event(about: Object, reason: str, message: str, *, warning: bool = False) -> None:
    """Records a Kubernetes Event that `kubectl describe` shows. `reason` is one word, such as `Rolled`.

    It needs `create` on `v1` `Event`. With `patch` too, a repeat only raises the count.
    """
    ask(writes.record_event, _borrow(about), bool(warning), text(reason, "a reason"), readable(message))


def _borrow(obj: Object) -> objects.Object:
    if not isinstance(obj, Object):
        raise TypeError(f"this takes an Object, not {type(obj).__name__}")
    _ = obj.name  # This raises for an object of an earlier call, where passing it on would trap.
    return obj._handle


def _options(uid: str | None, resource_version: str | None, **others: object) -> str:
    return encode_present(uid=uid, resourceVersion=resource_version, **others)
