"""What the plugin's grants and subscriptions let it see. These functions make no request, and log nothing."""

from wit_world.imports import coverage

from ._names import Key, wire_key
from ._wire import text

__all__ = ["covers", "delivers_adds", "may_watch"]


def may_watch(api_version: str, kind: str) -> bool:
    """Whether the plugin is granted `list` and `watch` on any objects of a kind. It works in `on.startup`."""
    return coverage.may_watch(text(api_version, "an apiVersion"), text(kind, "a kind"))


def covers(subscription: str, key: Key) -> bool:
    """Whether a subscription's namespaces and grants include this key. If not, a miss in its cache says nothing."""
    return coverage.covers(text(subscription, "a subscription's name"), wire_key(key))


def delivers_adds(subscription: str) -> bool:
    """Whether a subscription delivers the adds of all its objects. A policy evaluates the objects of no other."""
    return coverage.delivers_adds(text(subscription, "a subscription's name"))
