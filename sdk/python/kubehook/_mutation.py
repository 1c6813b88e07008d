"""Runs the mutate handlers on a copy of an object, and makes a JSON patch of their edits."""

from componentize_py_types import Err
from wit_world.imports import admission

from ._errors import InvalidError, PermanentError
from ._event import Event
from ._manifest import manifest
from ._object import Object
from ._routing import route
from ._wire import encode, payload


def mutate(event: Event, obj: Object) -> str:
    if not _has_handler():
        raise PermanentError("it is granted `mutate`, and has no `on.mutate` handler")
    body = obj.to_dict()
    before = encode(body, "the object")
    for handler in route("mutate", event, obj):
        result = handler(event, body)
        # Ignoring a new dict, or a patch, would admit the object without its changes.
        if result is not None and result is not body:
            raise PermanentError(f"`on.mutate` must edit `body` in place, and not return a {type(result).__name__}")
    after = encode(body, "the edited object")
    try:
        return admission.make_patch(obj._handle, before, after)
    except Err as refusal:
        raise InvalidError(payload(refusal)) from None


def _has_handler() -> bool:
    own = (subscription._handlers for subscription in manifest.subscriptions)
    return any("mutate" in handlers for handlers in (manifest.handlers, manifest.fallbacks, *own))
