"""Keys and values that outlive crashes and reloads.

They end with the host's process, unless the plugin calls `declare(durable_state=True)`.
Values are stored as JSON, so that a version in another language can read them.
"""

from typing import Any

from componentize_py_types import Err
from wit_world.imports import state

from ._errors import TemporaryError
from ._wire import decode_foreign, encode, payload, text

__all__ = ["delete", "get", "keys", "set"]


def get(key: str, default: Any = None) -> Any:
    """A copy of the value of a key, or `default`."""
    stored = state.get(text(key, "a key"))
    return default if stored is None else decode_foreign(stored, f"the state at {key!r}")


def set(key: str, value: object) -> None:
    """Sets a key at once, however the call ends. It raises `TemporaryError` if the state would grow past its limit."""
    try:
        state.set(text(key, "a key"), list(encode(value, "the value").encode()))
    except Err as refusal:
        raise TemporaryError(payload(refusal)) from None


def delete(key: str) -> None:
    """Removes a key, if it is there."""
    state.delete(text(key, "a key"))


def keys(prefix: str = "") -> list[str]:
    """The keys that start with `prefix`, sorted."""
    return state.keys(text(prefix, "a prefix"))
