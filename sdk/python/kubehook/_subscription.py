"""Which objects a plugin is told of, and when."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

from ._wire import Duration, milliseconds, text, texts

Operation = Literal["CREATE", "UPDATE", "DELETE"]
"""What a request at admission does to its object."""


@dataclass(frozen=True)
class Index:
    """What an index files an object under."""

    _setting: object

    @staticmethod
    def fields(*pointers: str) -> "Index":
        """The values at these JSON pointers, such as `/spec/volumes/*/secret/secretName`."""
        return Index({"fields": texts(pointers, "the pointers")})

    @staticmethod
    def label(key: str) -> "Index":
        """The value of this label."""
        return Index({"label": key})

    @staticmethod
    def annotation(key: str) -> "Index":
        """The value of this annotation."""
        return Index.fields("/metadata/annotations/" + key.replace("~", "~0").replace("/", "~1"))

    @staticmethod
    def owner() -> "Index":
        """The UID of each of its owners."""
        return Index("owner")


class CacheOptions(TypedDict, total=False):
    """The keys of a subscription that an `Owned` kind has too."""

    name: str
    """What events carry, and caches and settings refer to. The default is the resource's plural."""
    namespaces: Sequence[str]
    """Only these. `*` stands for any text."""
    exclude_namespaces: Sequence[str]
    """Not these. `*` stands for any text."""
    namespace_selector: str
    """Only the namespaces whose labels match, such as `team in (shop, search)`."""
    label_selector: str
    """Such as `app in (web, api), !legacy`."""
    field_selector: str
    """Such as `status.phase=Failed`."""
    changes: Sequence[str]
    """Delivers an update only when the value at one of these JSON pointers differs."""
    keep: Sequence[str]
    """Caches only metadata and the values at these JSON pointers."""
    metadata_only: bool
    """Has the API server send only metadata."""
    managed_fields: bool
    """Keeps `metadata.managedFields`, which is otherwise cut."""
    optional: bool
    """Starts the plugin even while this kind is not installed, or cannot be listed."""
    indexes: Mapping[str, Index]
    """Ways to look objects up, by name."""


class Owned:
    """A kind that a subscription `owns`. It is cached in the owner's namespaces, and has no events of its own."""

    def __init__(self, api_version: str, kind: str, **options: Unpack[CacheOptions]) -> None:
        self._settings = entry(api_version, kind, options, CacheOptions)


class Options(CacheOptions, total=False):
    """The keys that a subscription has in a settings file, in snake case."""

    resync: Duration
    """Resyncs every object this often."""
    events: Sequence[Literal["add", "update", "delete", "resync"]]
    """Delivers only these. In the manifest, the default is those that have a handler."""
    operations: Sequence[Operation]
    """The requests that the plugin gets at admission. With no events beside them, the subscription has no cache.

    The default is `CREATE` and `UPDATE`, if the subscription has adds or an `on.mutate` handler of its own.
    """
    finalizer: bool
    """Keeps each object from going until `on.finalize` succeeds. It needs `patch`."""
    reconcile: bool
    """Delivers only an object's newest version, and resyncs it when something that its last call looked up changes."""
    owns: Sequence[Owned]
    """Resyncs an object when one of these that it owns changes or goes. It implies `reconcile`."""


def entry(api_version: str, kind: str, options: CacheOptions, allowed: type = Options) -> dict[str, Any]:
    """A subscription as the host reads it."""
    known = allowed.__annotations__
    settings: dict[str, Any] = {"apiVersion": text(api_version, "an apiVersion"), "kind": text(kind, "a kind")}
    for option, value in options.items():
        if option not in known:
            raise TypeError(f"a subscription has no option `{option}`; it has {', '.join(known)}")
        settings[re.sub("_(.)", lambda match: match[1].upper(), option)] = _setting(option, value)
    return settings


def _setting(option: str, value: Any) -> object:
    match option:
        case "resync":
            return f"{milliseconds(value)}ms"
        case "indexes":
            if not all(isinstance(index, Index) for index in value.values()):
                raise TypeError("each of `indexes` must be an Index, such as `kubehook.Index.label(key)`")
            return {name: index._setting for name, index in value.items()}
        case "owns":
            if not isinstance(value, Sequence) or not all(isinstance(owned, Owned) for owned in value):
                raise TypeError('`owns` must be a list such as `[kubehook.Owned("v1", "Service")]`')
            return [owned._settings for owned in value]
        case "namespaces" | "exclude_namespaces" | "changes" | "events" | "operations" | "keep":
            return texts(value, f"`{option}`")
    return value


Handler = Callable[..., object]


class Subscription:
    """A subscription of the manifest, as `watch` returns it. A decorator takes it in place of a kind."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._handlers: dict[str, list[Handler]] = {}
