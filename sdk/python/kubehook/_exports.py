"""The functions that the host calls."""

import sys
from base64 import b64decode
from collections.abc import Awaitable, Callable, Generator, Iterable
from typing import TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import hooks
from wit_world.imports import events, objects

from . import _held, _seeds
from ._config import LiveConfigMap, load_config
from ._errors import PermanentError
from ._event import Event
from ._expired import EXPIRED
from ._failure import failure
from ._inbound import Request, Response
from ._manifest import manifest
from ._mutation import mutate
from ._object import Object
from ._routing import check_finalizers, route
from ._subscription import Handler
from ._wire import decode

_Result = TypeVar("_Result")


class Handlers(exports.Handlers):
    def manifest(self) -> str:
        return manifest.json

    def init(self, config: str) -> None:
        _call(_start, config)

    def on_add(self, event: events.Event, object: objects.Object) -> None:
        _call(_deliver, "add", Event(event), Object(object))

    def on_update(self, event: events.Event, old: objects.Object, object: objects.Object) -> None:
        _call(_deliver, "update", Event(event), Object(old), Object(object))

    def on_delete(self, event: events.Event, object: objects.Object) -> None:
        _call(_deliver, "delete", Event(event), Object(object))

    def on_resync(self, event: events.Event, object: objects.Object) -> None:
        _call(_deliver, "resync", Event(event), Object(object))

    def on_synced(self) -> None:
        _call(_run, manifest.handlers.get("synced", ()))


class Hooks(exports.Hooks):
    def on_timer(self, name: str) -> None:
        _call(_tick, name)

    def on_finalize(self, event: events.Event, object: objects.Object) -> None:
        _call(_deliver, "finalize", Event(event), Object(object))

    def on_configure(self, json: str) -> None:
        _call(_configure, json)

    def on_request(self, query: str, headers: list[tuple[str, str]], body: bytes) -> hooks.Response:
        return _call(_answer, Request(query, headers, body))._wire


class Mutation(exports.Mutation):
    def on_mutate(self, event: events.Event, object: objects.Object) -> str:
        return _call(mutate, Event(event), Object(object))


def _call(function: Callable[..., _Result], *arguments: object) -> _Result:
    """Any exception but `Err` would trap, and output that waits in a buffer would come out with a later call."""
    try:
        try:
            return function(*arguments)
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
    except BaseException as error:
        raise Err(failure(error)) from None
    finally:
        _held.release()
        for argument in arguments:
            if type(argument) is Object or type(argument) is Event:
                argument._handle = EXPIRED


def _run(handlers: Iterable[Handler], *arguments: object) -> None:
    for handler in handlers:
        result = handler(*arguments)
        # A wrapper can hide an `async def` from the check that decorators make.
        if result is not None and isinstance(result, Awaitable | Generator):
            raise PermanentError(f"a handler returned a {type(result).__name__}, which nothing runs; use a plain `def`")


def _start(document: str) -> None:
    check_finalizers()
    _seeds.renew()
    load_config(decode(document))
    _run(manifest.handlers.get("startup", ()))
    for name, (start, _) in manifest.timers.items():
        start(name)


def _deliver(occasion: str, event: Event, *versions: Object) -> None:
    obj = versions[-1]
    if handlers := route(occasion, event, obj):
        _run(handlers, event, *versions)
    elif occasion != "finalize" and event._handle.reevaluation():
        # In a policy, doing nothing would clear the findings.
        _run(route("add", event, obj), event, obj)


def _tick(name: str) -> None:
    if name in manifest.timers:
        _run([manifest.timers[name][1]])
    elif "timer" in manifest.handlers:
        _run(manifest.handlers["timer"], name)
    else:
        raise PermanentError(f"the timer `{name}` is due, but the plugin has no `on.timer` handler")


def _configure(document: str) -> None:
    maps = [
        LiveConfigMap(
            entry["namespace"],
            entry["name"],
            entry.get("data") or {},
            {key: b64decode(value) for key, value in (entry.get("binaryData") or {}).items()},
        )
        for entry in decode(document)
    ]
    _run(manifest.handlers.get("configure", ()), maps)


def _answer(request: Request) -> Response:
    if "request" not in manifest.handlers:
        return Response(404, body="this plugin takes no requests\n")
    response = manifest.handlers["request"][0](request)
    if not isinstance(response, Response):
        raise PermanentError(f"`on.request` must return a kubehook.Response, not {type(response).__name__}")
    return response
