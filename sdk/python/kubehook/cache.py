"""The objects of the plugin's subscriptions, read with no request to the cluster."""

from collections.abc import Iterator
from functools import partial

from wit_world.imports import reads

from ._held import hold, pages
from ._names import Key, wire_key
from ._object import Object
from ._wire import ask, encode_present, text

__all__ = ["get", "list"]


def get(subscription: str, key: Key) -> Object | None:
    """One object. It is never older than this plugin's own last write to it."""
    handle = ask(reads.cached, text(subscription, "a subscription's name"), wire_key(key))
    return None if handle is None else hold(handle)


def list(
    subscription: str,
    *,
    namespace: str | None = None,
    label_selector: str | None = None,
    index: str | None = None,
    value: str | None = None,
    page_size: int | None = None,
) -> Iterator[Object]:
    """The objects that meet every condition, sorted by namespace and name. They may lag behind this plugin's writes.

    With `index`, only those that it has under `value`. It holds a page at a time, of 250 objects or up to 1,000.
    """
    selection = encode_present(
        namespace=namespace, labelSelector=label_selector, index=index, value=value, limit=page_size
    )
    return pages(partial(reads.cached_page, text(subscription, "a subscription's name"), selection))
