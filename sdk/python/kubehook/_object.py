"""Kubernetes objects, which stay in the host."""

from typing import Any

from componentize_py_types import Err
from wit_world.imports import objects

from ._errors import InvalidError
from ._expired import EXPIRED
from ._names import Key, Target
from ._wire import decode, payload, text


class Object:
    """One version of one object, usable until the running call ends. It prints as `namespace/name`.

    Each read copies only what it returns, and changing that copy changes nothing in the cluster.
    """

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, handle: objects.Object) -> None:
        self._handle = handle

    @property
    def api_version(self) -> str:
        """Such as `apps/v1`."""
        return self._handle.api_version()

    @property
    def kind(self) -> str:
        """Such as `Deployment`."""
        return self._handle.kind()

    @property
    def plural(self) -> str:
        """The name of its kind in URLs, such as `deployments`."""
        return self._handle.plural()

    @property
    def namespace(self) -> str | None:
        """None for a cluster-scoped object."""
        return self._handle.namespace()

    @property
    def name(self) -> str:
        """`metadata.name`."""
        return self._handle.name()

    @property
    def key(self) -> Key:
        """Its namespace and name."""
        return Key(self.namespace, self.name)

    @property
    def target(self) -> Target:
        """Its kind, namespace and name, to aim a request at it."""
        return Target(self.api_version, self.kind, self.namespace, self.name)

    @property
    def uid(self) -> str:
        """`metadata.uid`, which tells two objects of one name apart."""
        return self._handle.uid()

    @property
    def resource_version(self) -> str:
        """`metadata.resourceVersion`."""
        return self._handle.resource_version()

    @property
    def labels(self) -> dict[str, str]:
        """Every label."""
        return dict(self._handle.labels())

    @property
    def annotations(self) -> dict[str, str]:
        """Every annotation."""
        return dict(self._handle.annotations())

    @property
    def owners(self) -> list[dict[str, Any]]:
        """`metadata.ownerReferences`."""
        return self.field("/metadata/ownerReferences") or []

    @property
    def spec(self) -> dict[str, Any]:
        """`spec`, or an empty dict."""
        return self.field("/spec") or {}

    @property
    def status(self) -> dict[str, Any]:
        """`status`, or an empty dict."""
        return self.field("/status") or {}

    @property
    def terminating(self) -> bool:
        """Whether its deletion has begun, and waits for finalizers."""
        return self._handle.terminating()

    def label(self, key: str) -> str | None:
        """The value of one label."""
        return self._handle.label(text(key, "a label's key"))

    def annotation(self, key: str) -> str | None:
        """The value of one annotation."""
        return self._handle.annotation(text(key, "an annotation's key"))

    def matches(self, selector: str) -> bool:
        """Whether its labels satisfy a selector such as `app in (web, api)`."""
        try:
            return self._handle.matches(text(selector, "a selector"))
        except Err as refusal:
            raise InvalidError(payload(refusal)) from None

    def field(self, pointer: str, default: Any = None) -> Any:
        """The value at a JSON pointer, such as `/spec/replicas`, or `default` if it is missing or null.

        In an array, `*` stands for every element: `/spec/containers/*/image` is a list of the images.
        """
        try:
            document = self._handle.field(text(pointer, "a pointer"))
        except Err as refusal:
            raise InvalidError(payload(refusal)) from None
        return default if document is None or document == "null" else decode(document)

    def to_dict(self) -> dict[str, Any]:
        """A copy of the whole object."""
        whole: dict[str, Any] = decode(self._handle.json())
        return whole

    def to_json(self) -> str:
        """The whole object as JSON."""
        return self._handle.json()

    def as_owner(self, *, controller: bool = True) -> dict[str, Any]:
        """An entry for the `ownerReferences` of another object, which the cluster then deletes with this one."""
        reference = {"apiVersion": self.api_version, "kind": self.kind, "name": self.name, "uid": self.uid}
        return {**reference, "controller": True} if controller else reference

    def __str__(self) -> str:
        return str(self.key)

    def __repr__(self) -> str:
        return "<Object of an earlier call>" if self._handle is EXPIRED else f"<{self.target}>"
