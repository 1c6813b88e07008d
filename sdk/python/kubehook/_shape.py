"""Converts JSON to the type that a plugin has declared for it. An error never quotes a value, which may be secret."""

from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ._errors import PermanentError

_JSON_TYPES = {
    NoneType: "null",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "a mapping",
}


def convert(value: Any, shape: Any, path: str) -> Any:
    """`value` as an instance of `shape`. Errors call it `path`."""
    origin, arguments = get_origin(shape) or shape, get_args(shape)
    if shape in (Any, object):
        return value
    if origin in (Union, UnionType):
        return _convert_union(value, arguments, path)
    if origin is Literal:
        if value not in arguments:
            raise PermanentError(f"`{path}` must be one of {', '.join(map(repr, arguments))}")
        return value
    if is_dataclass(shape):
        return _convert_dataclass(convert(value, dict, path), shape, path)
    if origin not in _JSON_TYPES:
        raise PermanentError(f"`{path}` is declared as {shape}, which JSON cannot hold")
    if origin is float and type(value) is int:
        return float(value)
    if type(value) is not origin:
        raise PermanentError(f"`{path}` must be {_JSON_TYPES[origin]}, not {_JSON_TYPES[type(value)]}")
    if origin is list and arguments:
        return [convert(item, arguments[0], f"{path}[{index}]") for index, item in enumerate(value)]
    if origin is dict and arguments:
        return {key: convert(item, arguments[1], f"{path}.{key}") for key, item in value.items()}
    return value


def _convert_union(value: Any, shapes: tuple[Any, ...], path: str) -> Any:
    if value is None and NoneType in shapes:
        return None
    reasons = []
    for shape in shapes:
        if shape is not NoneType:
            try:
                return convert(value, shape, path)
            except PermanentError as error:
                reasons.append(str(error))
    raise PermanentError("; or ".join(reasons))


def _convert_dataclass(values: dict[str, Any], shape: Any, path: str) -> Any:
    declared = {field.name: field for field in fields(shape) if field.init}
    for key in values:
        if key not in declared:
            raise PermanentError(f"unknown key `{key}` in `{path}`, which takes: {', '.join(declared) or 'no key'}")
    for key, field in declared.items():
        if key not in values and field.default is MISSING and field.default_factory is MISSING:
            raise PermanentError(f"`{path}` lacks the key `{key}`")
    hints = get_type_hints(shape)
    arguments = {key: convert(item, hints[key], f"{path}.{key}") for key, item in values.items()}
    try:
        return shape(**arguments)
    except ValueError as error:
        raise PermanentError(f"`{path}` is not valid: {error}") from None
