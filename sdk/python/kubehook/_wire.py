"""Values on their way to and from the host.

The bindings trap on a value of the wrong type, so whatever a plugin passes is checked here first.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar, TypeVarTuple

from componentize_py_types import Err

from ._errors import (
    ConflictError,
    DecodeError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    ThrottledError,
    UnavailableError,
)

Duration = float | timedelta
"""Seconds, or a `timedelta`."""

Pairs = Mapping[str, str] | Iterable[tuple[str, str]]

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")

_PROBLEMS = {
    "not-found": NotFoundError,
    "conflict": ConflictError,
    "forbidden": ForbiddenError,
    "invalid": InvalidError,
    "throttled": ThrottledError,
}
_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False)
_DECODER = json.JSONDecoder()


def ask(function: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
    """Calls the host, and raises its `problem` as an exception."""
    try:
        return function(*arguments)
    except Err as refusal:
        problem = payload(refusal)
        raise _PROBLEMS.get(problem.reason, UnavailableError)(problem.message) from None


def payload(refusal: Err[Any]) -> Any:
    """The bindings raise a refusal from a variable. That cycle would keep the call's arguments until a collection."""
    return refusal.with_traceback(None).value


def text(value: str, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidError(f"{what} holds a lone surrogate, which UTF-8 cannot carry") from None
    return value


def readable(message: object) -> str:
    """Text for a person, which is better escaped than refused."""
    return str(message).encode(errors="backslashreplace").decode()


def texts(values: Iterable[str], what: str) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"{what} must be a list of str, not one str")
    return [text(value, f"each of {what}") for value in values]


def pairs(entries: Pairs, what: str) -> list[tuple[str, str]]:
    items = entries.items() if isinstance(entries, Mapping) else entries
    return [(text(name, f"the name of {what}"), text(value, f"the value of {what}")) for name, value in items]


def milliseconds(duration: Duration) -> int:
    length = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(length, int | float):
        raise TypeError(f"a duration must be seconds or a timedelta, not {type(length).__name__}")
    if not length >= 0:
        raise InvalidError("a duration must be zero or more")
    return round(min(length * 1000, 2**64 - 1))


def seconds(duration: Duration | None) -> int | None:
    """Whole seconds, rounded up, so that a short grace period does not become an immediate deletion."""
    return None if duration is None else math.ceil(milliseconds(duration) / 1000)


def encode(value: object, what: str) -> str:
    try:
        return text(_ENCODER.encode(value), what)
    except (TypeError, ValueError) as error:
        raise InvalidError(f"{what} is not JSON: {error}") from None


def encode_present(**fields: object) -> str:
    """A JSON object of the fields that are not None."""
    return encode({name: value for name, value in fields.items() if value is not None}, "an argument")


def decode(document: str) -> Any:
    """JSON that the host wrote, which needs none of the checks that `json.loads` spends time on."""
    return _DECODER.raw_decode(document)[0]


def decode_foreign(document: bytes, what: str) -> Any:
    """JSON from anyone else. An error does not quote it, since it may be secret."""
    try:
        return json.loads(document)
    except json.JSONDecodeError as error:
        raise DecodeError(f"{what} is not JSON: {error}") from None
    except UnicodeDecodeError:
        raise DecodeError(f"{what} is not JSON: it is not UTF-8") from None
