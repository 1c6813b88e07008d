"""Keys and values that outlive crashes and reloads. Calls that run at the same time share them.

They end with the host's process, unless the plugin calls `declare(durable_state=True)`.
Values are stored as JSON, so that a version in another language can read them.
"""

from typing import Any

from componentize_py_types import Err
from wit_world.imports import state

from ._errors import TemporaryError
from ._wire import decode, decode_foreign, encode, payload, text

__all__ = ["compare_and_swap", "delete", "get", "keys", "set"]


def get(key: str, default: Any = None) -> Any:
    """A copy of the value of a key, or `default`."""
    stored = state.get(text(key, "a key"))
    return default if stored is None else _decode(key, stored)


def set(key: str, value: object) -> None:
    """Sets a key at once, however the call ends. It raises `TemporaryError` if the state would grow past its limit."""
    try:
        state.set(text(key, "a key"), _encode(value))
    except Err as refusal:
        raise TemporaryError(payload(refusal)) from None


def compare_and_swap(key: str, expected: object, value: object) -> bool:
    """Sets a key to `value` only if it now has `expected`, and returns whether it did. None stands for no such key."""
    stored = state.get(text(key, "a key"))
    # The host compares bytes, and another language may have encoded an equal value differently.
    current = None if stored is None else _decode(key, stored)
    if current != decode(encode(expected, "the expected value")):
        return False
    try:
        return state.compare_and_swap(
            key, None if stored is None else list(stored), None if value is None else _encode(value)
        )
    except Err as refusal:
        raise TemporaryError(payload(refusal)) from None


def delete(key: str) -> None:
    """Removes a key, if it is there."""
    state.delete(text(key, "a key"))


def keys(prefix: str = "") -> list[str]:
    """The keys that start with `prefix`, sorted."""
    return state.keys(text(prefix, "a prefix"))


def _encode(value: object) -> list[int]:
    return list(encode(value, "the value").encode())


def _decode(key: str, stored: bytes) -> Any:
    return decode_foreign(stored, f"the state at {key!r}")
