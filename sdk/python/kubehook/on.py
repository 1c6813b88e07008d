"""Decorators that make a function a handler.

Those for objects take one of:

- an apiVersion and a kind, with any of a subscription's options, which subscribes to that kind;
- what `kubehook.watch` returned;
- nothing, for the objects of every subscription, also of those that are opened at run time;
- `fallback=True`, for those of every subscription that has no handler of its own.

The handlers of one call run in the order of their definition, those for every subscription last. The first exception
ends the call, and a retry runs them all again.

The options are the keys of a subscription in a settings file, in snake case. A subscription gets the events that have
a handler. Two subscriptions to one kind need a `name=`.

The administrator's settings may replace the subscriptions. An event then goes to the handlers of the first of these:

1. The subscription that was declared with the same `name=`.
2. The subscription to the same group and kind. Of several, the one with no `name=`.
3. For another kind, the decorators that name no kind, or else the only subscription that has handlers.

If none applies, the call fails permanently.
"""

import inspect
from collections.abc import Callable
from typing import Any, Generic, TypeVar, Unpack, overload

from . import schedule
from ._config import LiveConfigMap
from ._event import Event
from ._inbound import Request, Response
from ._manifest import manifest, watch
from ._object import Object
from ._subscription import Handler, Options, Subscription
from ._wire import Duration, milliseconds

__all__ = [
    "change",
    "configure",
    "create",
    "cron",
    "delete",
    "every",
    "finalize",
    "mutate",
    "request",
    "resync",
    "startup",
    "synced",
    "timer",
    "update",
]

_Function = TypeVar("_Function", bound=Handler)
_Decorator = Callable[[_Function], _Function]
_OfObject = Callable[[Event, Object], None]


class _ObjectDecorator(Generic[_Function]):
    def __init__(self, occasions: list[str], *parameters: str) -> None:
        self._occasions = occasions
        self._parameters = parameters

    @overload
    def __call__(self, api_version: str, kind: str, /, **options: Unpack[Options]) -> _Decorator[_Function]: ...
    @overload
    def __call__(self, subscription: Subscription, /) -> _Decorator[_Function]: ...
    @overload
    def __call__(self, *, fallback: bool = False) -> _Decorator[_Function]: ...

    def __call__(self, *source: Any, **options: Any) -> _Decorator[_Function]:
        match source:
            case (str(api_version), str(kind)):
                handlers = watch(api_version, kind, **options)._handlers
            case (Subscription() as subscription,) if not options:
                handlers = subscription._handlers
            case () if options.keys() <= {"fallback"}:
                handlers = manifest.fallbacks if options.get("fallback") else manifest.handlers
            case _:
                raise TypeError(
                    'this decorator takes ("apps/v1", "Deployment", **options), or (a kubehook.watch(…)), or ()'
                )
        return _registering(handlers, self._occasions, *self._parameters)


create = _ObjectDecorator[_OfObject](["add"], "event", "obj")
"""An object exists that the plugin has not been told of. If `event.initial`, the object is no news."""

update = _ObjectDecorator[Callable[[Event, Object, Object], None]](["update"], "event", "old", "new")
"""An object changed. `old` is the version that the plugin last finished with, and may be partial."""

resync = _ObjectDecorator[_OfObject](["resync"], "event", "obj")
"""Nothing changed, but it is time to look at the object again. `event.cause` says why."""

change = _ObjectDecorator[_OfObject](["add", "update", "resync"], "event", "obj")
"""Create, update and resync alike: the place to reconcile or evaluate an object."""

delete = _ObjectDecorator[_OfObject](["delete"], "event", "obj")
"""An object was deleted, or left the subscription. It is given in its last known state, which may be partial."""

finalize = _ObjectDecorator[_OfObject](["finalize"], "event", "obj")
"""An object is being deleted, or no longer matches the selectors, and is held back until this succeeds. It may repeat.

Given a kind or a watch, it turns that subscription's finalizer on, which needs `patch`.
"""

mutate = _ObjectDecorator[Callable[[Event, dict[str, Any]], None]](["mutate"], "event", "body")
"""An object is being created or updated, and the plugin is granted `mutate` on it. Edit `body` in place.

The call may be repeated on its own result, and must then change nothing. The object may have no name yet.
Returning anything but `None` or `body` fails the call.

A subscription whose only handler is `mutate` has no cache. If it needs one, as for `indexes` or a finalizer, give it
`events=["add"]`.
"""


def startup() -> _Decorator[Callable[[], None]]:
    """An instance starts, as after a reload or a trap. After a `PermanentError` the plugin does not load.

    With `concurrency`, the handler runs once in each instance.
    """
    return _registering(manifest.handlers, ["startup"])


def synced() -> _Decorator[Callable[[], None]]:
    """This version of the plugin has had one call for every object that existed when it started."""
    return _registering(manifest.handlers, ["synced"])


def configure() -> _Decorator[Callable[[list[LiveConfigMap]], None]]:
    """The settings' `configMaps` that exist, after startup and each change. On an error the last good ones stay."""
    return _registering(manifest.handlers, ["configure"], "maps")


def request() -> _Decorator[Callable[[Request], Response]]:
    """The host took an HTTP request for this plugin, as its settings' `inbound` allows.

    The call is never repeated. After a `PermanentError` the sender gets a 500, and after any other a 503.
    """
    if "request" in manifest.handlers:
        raise ValueError("a request has one answer, so a plugin has one `on.request` handler")
    return _registering(manifest.handlers, ["request"], "request")


def timer() -> _Decorator[Callable[[str], None]]:
    """A timer that was set through `kubehook.schedule` is due. The handler is given its name."""
    return _registering(manifest.handlers, ["timer"], "name")


def every(interval: Duration) -> _Decorator[Callable[[], None]]:
    """Runs at this interval. To look at each object that often, give its subscription `resync` instead."""
    seconds = milliseconds(interval) / 1000
    return _timed(lambda name: schedule.every(name, seconds))


def cron(expression: str, time_zone: str = "UTC") -> _Decorator[Callable[[], None]]:
    """Runs by a cron expression of five fields, in a time zone such as `Europe/Paris`."""
    return _timed(lambda name: schedule.cron(name, expression, time_zone))


def _registering(handlers: dict[str, list[Handler]], occasions: list[str], *parameters: str) -> _Decorator[Any]:
    def register(function: Handler) -> Handler:
        _check(function, parameters)
        for occasion in occasions:
            # Every update is called with the old object too, which `change` has no parameter for.
            drops_old = occasion == "update" and "old" not in parameters
            handlers.setdefault(occasion, []).append(
                (lambda event, _, new: function(event, new)) if drops_old else function
            )
        return function

    return register


def _timed(start: Callable[[str], None]) -> _Decorator[Any]:
    def register(function: Handler) -> Handler:
        _check(function, ())
        manifest.timers[f"{_name(function)}-{len(manifest.timers) + 1}"] = (start, function)
        return function

    return register


def _check(function: Handler, parameters: tuple[str, ...]) -> None:
    manifest.check_open()
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"`{_name(function)}` is async; write a plain `def`, and set `concurrency` to overlap calls")
    if inspect.isgeneratorfunction(function):
        raise TypeError(f"`{_name(function)}` has a `yield`, so calling it would not run it")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*parameters)
    except TypeError:
        raise TypeError(f"`{_name(function)}` must take ({', '.join(parameters)})") from None


def _name(function: Handler) -> str:
    return getattr(function, "__name__", type(function).__name__)
