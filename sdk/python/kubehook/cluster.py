"""Requests to the cluster. Each needs a grant, and none works in `on.startup` or `on.configure`.

A write can have preconditions. With `uid` it raises `NotFoundError` unless the object has that UID, and with
`resource_version` it raises `ConflictError` unless it has that version. A write to the object of the running call has
its UID by default, so it cannot bring that object back.

Without a grant for `get`, the object that a write returns is `partial`: it has only its names, UID and version.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from wit_world.imports import reads, writes

from ._held import hold, pages
from ._names import Target, wire_target
from ._object import Object
from ._wire import ask, encode, encode_present, readable, text

__all__ = ["apply", "create", "delete", "get", "json_patch", "list", "merge_patch", "record_event", "url"]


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
    force: bool = True,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Object:
    """Server-side apply, to the status subresource if `status`. It needs `patch`, and without a UID `create` too.

    Unless `force`, it raises `ConflictError` where another manager has set a field.
    """
    options = _options(uid, resource_version, status=status, force=force)
    return hold(ask(writes.apply, encode(body, "the body"), options))


def merge_patch(
    target: Target,
    patch: dict[str, Any],
    *,
    status: bool = False,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Object:
    """A JSON merge patch, in which None removes a field. It needs `patch`, on the status subresource if `status`."""
    options = _options(uid, resource_version, status=status)
    return hold(ask(writes.merge_patch, wire_target(target), encode(patch, "the patch"), options))


def json_patch(
    target: Target,
    operations: Sequence[dict[str, Any]],
    *,
    status: bool = False,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Object:
    """A JSON patch. It needs `patch`, on the status subresource if `status`."""
    options = _options(uid, resource_version, status=status)
    return hold(ask(writes.json_patch, wire_target(target), encode(operations, "the patch"), options))


def delete(
    target: Target, *, orphan: bool = False, uid: str | None = None, resource_version: str | None = None
) -> None:
    """Deletes an object and, unless `orphan`, in the background those that it owns. It needs `delete`."""
    ask(writes.delete, wire_target(target), _options(uid, resource_version, orphan=orphan))


def record_event(about: Object, reason: str, message: str, *, warning: bool = False) -> None:
    """Records a Kubernetes Event that `kubectl describe` shows. `reason` is one word, such as `Rolled`.

    It needs `create` on `v1` `Event`. With `patch` too, a repeat only raises the count.
    """
    _ = about.name  # This raises for an object of an earlier call, where passing it on would trap.
    ask(writes.record_event, about._handle, bool(warning), text(reason, "a reason"), readable(message))


def _options(
    uid: str | None, resource_version: str | None, *, status: bool = False, force: bool = True, orphan: bool = False
) -> str:
    return encode_present(
        uid=uid,
        resourceVersion=resource_version,
        subresource="status" if status else None,
        force=None if force else False,
        orphan=True if orphan else None,
    )
