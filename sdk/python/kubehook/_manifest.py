"""What the plugin declares while it is built: its handlers, subscriptions and needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Unpack

from ._subscription import Handler, Options, Subscription, entry
from ._wire import encode_present, text

_EVENTS = ("add", "update", "delete", "resync")


@dataclass
class Manifest:
    version: str | None = None
    policy: bool = False
    namespace_local: bool = False
    durable_state: bool = False
    concurrency: int | None = None
    needs: dict[str, list[object]] = field(default_factory=dict)
    subscriptions: list[Subscription] = field(default_factory=list)
    handlers: dict[str, list[Handler]] = field(default_factory=dict)
    """By occasion, those that belong to no one subscription."""
    fallbacks: dict[str, list[Handler]] = field(default_factory=dict)
    """By occasion, those for the subscriptions that have no handler of their own."""
    timers: dict[str, tuple[Callable[[str], None], Handler]] = field(default_factory=dict)
    """By name, what starts the timer and what handles it."""
    json: str = ""
    """What the host is told, once the build has sealed it."""

    def check_open(self) -> None:
        if self.json:
            raise RuntimeError("handlers, watches and needs are declared when the plugin is built, not in a handler")

    def seal(self, name: str) -> None:
        if not (self.subscriptions or self.handlers or self.fallbacks or self.timers):
            raise RuntimeError("plugin.py declares no handler; decorate one, as with `@kubehook.on.change(…)`")
        self.json = encode_present(
            name=name,
            version=self.version,
            policy=self.policy,
            namespaceLocal=self.namespace_local or None,
            durableState=self.durable_state or None,
            concurrency=self.concurrency,
            subscriptions=[self._completed(subscription) for subscription in self.subscriptions],
            needs=self.needs or None,
        )

    def _completed(self, subscription: Subscription) -> dict[str, Any]:
        own = subscription._handlers
        events = [event for event in _EVENTS if event in (own or self.fallbacks) or event in self.handlers]
        if subscription._settings.get("owns") and "resync" not in events:
            kind = subscription._settings["kind"]
            raise RuntimeError(f"a change of what a {kind} owns is a resync; handle it with `@kubehook.on.change(…)`")
        settings: dict[str, Any] = {"events": events, "finalizer": "finalize" in own} | subscription._settings
        # By default the host reviews only the subscriptions that have adds.
        if "mutate" in own and "add" not in settings["events"]:
            settings.setdefault("operations", ["CREATE", "UPDATE"])
        return settings


manifest = Manifest()


def declare(
    *,
    policy: bool | None = None,
    version: str | None = None,
    namespace_local: bool | None = None,
    durable_state: bool | None = None,
    concurrency: int | None = None,
) -> None:
    """Describes the plugin. Only a `policy` may report findings, and `kubehook check` runs it.

    Shards split one that is `namespace_local`: what it does with an object rests on no other namespace. With
    `durable_state`, its `state` is saved in its checkpoint, and outlives a restart and a failover.

    With `concurrency`, up to that many calls run at once, each in an instance of its own. They share only `state`.
    """
    manifest.check_open()
    if policy is not None:
        manifest.policy = bool(policy)
    if namespace_local is not None:
        manifest.namespace_local = bool(namespace_local)
    if durable_state is not None:
        manifest.durable_state = bool(durable_state)
    if concurrency is not None:
        manifest.concurrency = concurrency
    if version is not None:
        manifest.version = text(version, "a version")


def watch(api_version: str, kind: str, **options: Unpack[Options]) -> Subscription:
    """Declares a subscription, for several decorators to share. With no handler it is only a cache to look into."""
    manifest.check_open()
    settings = entry(api_version, kind, options)
    for other in manifest.subscriptions:
        if other._settings == settings:
            return other
        if other._settings.get("name", other._settings["kind"]) == settings.get("name", kind):
            raise ValueError(
                f"{settings.get('name', kind)} is already watched in another way; give this subscription another "
                "`name=`, or pass both decorators the same `kubehook.watch(…)`"
            )
    manifest.subscriptions.append(Subscription(settings))
    return manifest.subscriptions[-1]
