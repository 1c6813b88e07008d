"""Kubernetes' own notations. These functions make no request, and work in any handler."""

from typing import Any

from componentize_py_types import Err
from wit_world.imports import notations

from ._errors import InvalidError
from ._wire import encode, payload, text


def parse_quantity(quantity: str | float) -> float:
    """The value of a quantity in its base unit: 0.25 for `250m`, and 1024 for `1Ki`."""
    if isinstance(quantity, int | float):
        return float(quantity)
    try:
        return notations.parse_quantity(text(quantity, "a quantity"))
    except Err as refusal:
        raise InvalidError(payload(refusal)) from None


def selector_text(selector: dict[str, Any]) -> str:
    """The text of `{matchLabels, matchExpressions}` or of a Service's map of labels, for `matches` and for lists.

    `{}` gives the empty text, which selects everything. None raises `InvalidError`, since it selects nothing.
    """
    try:
        return notations.selector_text(encode(selector, "the selector"))
    except Err as refusal:
        raise InvalidError(payload(refusal)) from None
