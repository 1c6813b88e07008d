"""The objects that reads and writes gave to the running call.

The bindings drop a handle with its last reference. Those that are still referred to go when the call ends.
"""

import gc
from collections.abc import Callable, Iterator
from weakref import WeakSet

from wit_world.imports import objects, reads

from ._expired import EXPIRED
from ._object import Object
from ._wire import ask

# The host traps at 10,000 handles. This leaves room for one more page, and for open files.
_LIMIT = 8000

held: WeakSet[Object] = WeakSet()


def hold(handle: objects.Object) -> Object:
    if len(held) >= _LIMIT:
        gc.collect()
        if len(held) >= _LIMIT:
            raise MemoryError(f"a call can hold {_LIMIT} objects at a time; keep only what you need of each")
    obj = Object(handle)
    held.add(obj)
    return obj


def pages(fetch: Callable[[str | None], reads.Page]) -> Iterator[Object]:
    """The objects of page after page. The next is fetched only once the last is used up."""
    after = None
    while True:
        page = ask(fetch, after)
        after, batch = page.next, [hold(handle) for handle in page.objects]
        del page  # An iterator that is left unfinished must not keep handles past the call.
        yield from batch
        if after is None:
            return


def release() -> None:
    for obj in held:
        obj._handle = EXPIRED
    held.clear()
