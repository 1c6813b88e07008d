"""Ways to name an object."""

from typing import NamedTuple

from wit_world.imports import types

from ._wire import text


class Key(NamedTuple):
    """An object within a kind. The namespace of a cluster-scoped object is None."""

    namespace: str | None
    name: str

    def __str__(self) -> str:
        return self.name if self.namespace is None else f"{self.namespace}/{self.name}"


class Target(NamedTuple):
    """An object in the cluster. The namespace of a cluster-scoped object is None."""

    api_version: str
    kind: str
    namespace: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {Key(self.namespace, self.name)}"


def wire_key(key: Key) -> types.Key:
    if not isinstance(key, tuple):
        raise TypeError(f"a key must be a Key(namespace, name), not {type(key).__name__}")
    namespace, name = key
    return types.Key(None if namespace is None else text(namespace, "a namespace"), text(name, "a name"))


def wire_target(target: Target) -> types.Target:
    if not isinstance(target, tuple):
        raise TypeError(f"a target must be a Target, such as `obj.target`, not {type(target).__name__}")
    api_version, kind, namespace, name = target
    return types.Target(text(api_version, "an apiVersion"), text(kind, "a kind"), wire_key(Key(namespace, name)))


def subresource_name(subresource: str | None, status: bool) -> str | None:
    if status and subresource is not None:
        raise TypeError("give `status` or `subresource`, not both")
    return "status" if status else subresource
