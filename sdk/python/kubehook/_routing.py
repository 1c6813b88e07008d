"""Which handlers an event goes to.

The administrator's settings may rename or replace the manifest's subscriptions, so a name alone does not tell.
"""

from functools import lru_cache

from ._errors import PermanentError
from ._event import Event
from ._manifest import manifest
from ._object import Object
from ._subscription import Handler, Subscription
from .subscriptions import current


def route(occasion: str, event: Event, obj: Object) -> list[Handler]:
    # With only one place for it to go, the host need not be asked what the event is about.
    if len(manifest.subscriptions) == 1 and not _has_general_handlers():
        return manifest.subscriptions[0]._handlers.get(occasion, [])
    return _handlers(occasion, event.subscription, obj.api_version, obj.kind)


def check_finalizers() -> None:
    """Without a handler, the host would release each object with nothing cleaned up."""
    for own in current():
        if own.finalizer and not _handlers("finalize", own.name, own.api_version, own.kind):
            raise PermanentError(
                f"subscription `{own.name}` has a finalizer, but the plugin has no finalize handler for it\n"
                "write one with `@kubehook.on.finalize`, or set `finalizer: false` and run `kubehook release`"
            )


@lru_cache(maxsize=1024)
def _handlers(occasion: str, name: str, api_version: str, kind: str) -> list[Handler]:
    subscription = _declared(name, api_version, kind)
    own = {} if subscription is None else subscription._handlers
    return (own or manifest.fallbacks).get(occasion, []) + manifest.handlers.get(occasion, [])


def _declared(name: str, api_version: str, kind: str) -> Subscription | None:
    """The manifest's subscription that this one stands for: by name, or else by group and kind."""
    declared = manifest.subscriptions
    of_kind = [s for s in declared if _group_and_kind(s) == (api_version.rpartition("/")[0], kind)]
    named = [s for s in declared if s._settings.get("name") == name]
    unnamed = [s for s in of_kind if "name" not in s._settings]
    candidates = named or unnamed or of_kind
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        names = " or ".join(f"`{s._settings['name']}`" for s in candidates)
        raise PermanentError(f"subscription `{name}` could be meant for several handlers; name it {names}")
    if _has_general_handlers():
        return None
    handled = [s for s in declared if s._handlers]
    if len(handled) == 1:
        return handled[0]
    raise PermanentError(f"subscription `{name}` is to {api_version} {kind}, for which the plugin has no handler")


def _group_and_kind(subscription: Subscription) -> tuple[str, str]:
    return subscription._settings["apiVersion"].rpartition("/")[0], subscription._settings["kind"]


@lru_cache(maxsize=1)
def _has_general_handlers() -> bool:
    occasions = ("add", "update", "delete", "resync", "finalize", "mutate")
    return bool(manifest.fallbacks) or not manifest.handlers.keys().isdisjoint(occasions)
