"""A plugin's subscriptions, and those that it opens as it goes.

Handlers that name no kind, such as `on.change()`, get the events of those that it opens. Changes take effect if the
running call succeeds, and outlive crashes and reloads.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

from wit_world.imports import subscriptions

from ._names import Key, wire_key
from ._subscription import Options, entry
from ._wire import ask, encode, text

__all__ = ["ServedKind", "SubscriptionInfo", "admit", "current", "dismiss", "kinds", "subscribe", "unsubscribe"]


@dataclass(frozen=True)
class ServedKind:
    """A kind that the cluster can list and watch."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    granted: list[str]
    """The verbs that this plugin is granted on at least some of its objects."""


@dataclass(frozen=True)
class SubscriptionInfo:
    """One of the plugin's own subscriptions."""

    name: str
    """The name that its events carry. If it was given none, `on.startup` and `on.configure` see the likely plural."""
    api_version: str
    kind: str
    plural: str | None
    """None in `on.startup` and `on.configure`, and until the cluster serves the kind."""
    namespaced: bool | None
    """None whenever `plural` is."""
    finalizer: bool
    dynamic: bool
    """Whether `subscribe` opened it."""


def current() -> list[SubscriptionInfo]:
    """The subscriptions that follow from the handlers and the settings, and then those that earlier calls have opened.

    It makes no request, and works in `on.startup`.
    """
    return [
        SubscriptionInfo(s.name, s.api_version, s.kind, s.plural, s.namespaced, s.finalizer, s.dynamic)
        for s in subscriptions.current()
    ]


def kinds() -> list[ServedKind]:
    """The cluster's kinds on which this plugin has any grant."""
    return [ServedKind(k.api_version, k.kind, k.plural, k.namespaced, k.granted) for k in ask(subscriptions.kinds)]


def subscribe(api_version: str, kind: str, *, filtered: bool = False, **options: Unpack[Options]) -> None:
    """Opens a subscription, or changes the one of its name. It needs `list` and `watch`.

    If `filtered`, it holds only the objects given to `admit`.
    """
    ask(subscriptions.subscribe, encode(entry(api_version, kind, options), "a subscription"), bool(filtered))


def unsubscribe(name: str) -> None:
    """Ends a subscription that was opened here, with no deletes."""
    ask(subscriptions.unsubscribe, text(name, "a subscription's name"))


def admit(name: str, keys: Iterable[Key]) -> None:
    """Adds to a filtered subscription. An object that exists arrives as an initial add."""
    ask(subscriptions.admit, text(name, "a subscription's name"), [wire_key(key) for key in keys])


def dismiss(name: str, keys: Iterable[Key]) -> None:
    """Takes from a filtered subscription. An object that the plugin has seen leaves as a delete."""
    ask(subscriptions.dismiss, text(name, "a subscription's name"), [wire_key(key) for key in keys])
