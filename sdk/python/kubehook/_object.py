"""Kubernetes objects, which stay in the host."""

from typing import Any

from componentize_py_types import Err
from wit_world.imports import objects

from ._errors import InvalidError, PartialObjectError
from ._expired import EXPIRED
from ._names import Key, Target
from ._wire import decode, payload, text


class Object:
    """One version of one object, usable until the running call ends. It prints as `namespace/name`.

    Each read copies only what it returns, and changing that copy changes nothing in the cluster. Reading a part that a
    `partial` object `lacks` raises `PartialObjectError`. `to_json` gives the known fields, and never raises.

    Using an object or an event after its call has ended raises `ReferenceError`. A call can go through a list of any
    length, and can hold 8,000 objects at once.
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
    def generation(self) -> int | None:
        """`metadata.generation`, which rises when the spec changes. None for a kind that has none."""
        self._require("/metadata/generation")
        return self._handle.generation()

    @property
    def labels(self) -> dict[str, str]:
        """Every label."""
        self._require("/metadata/labels")
        return dict(self._handle.labels())

    @property
    def annotations(self) -> dict[str, str]:
        """Every annotation."""
        self._require("/metadata/annotations")
        return dict(self._handle.annotations())

    @property
    def owners(self) -> list[dict[str, Any]]:
        """`metadata.ownerReferences`."""
        return self.field("/metadata/ownerReferences") or []

    @property
    def controller(self) -> dict[str, Any] | None:
        """The one entry of `owners` that manages the object."""
        return next((owner for owner in self.owners if owner.get("controller")), None)

    @property
    def spec(self) -> dict[str, Any]:
        """`spec`, or an empty dict."""
        return self.field("/spec") or {}

    @property
    def status(self) -> dict[str, Any]:
        """`status`, or an empty dict."""
        return self.field("/status") or {}

    @property
    def pod_spec_pointer(self) -> str | None:
        """The JSON pointer to the Pod spec of a Pod or a built-in workload. None for any other kind."""
        return self._handle.pod_spec_pointer()

    @property
    def pod_spec(self) -> dict[str, Any] | None:
        """The Pod spec of a Pod or a built-in workload. None for any other kind."""
        pointer = self.pod_spec_pointer
        return None if pointer is None else self.field(pointer, {})

    @property
    def terminating(self) -> bool:
        """Whether its deletion has begun, and waits for finalizers."""
        self._require("/metadata/deletionTimestamp")
        return self._handle.terminating()

    @property
    def partial(self) -> bool:
        """Whether only a part of the object is known, as for a Secret that was deleted while the host was down."""
        return self._handle.partial()

    def lacks(self, pointer: str) -> bool:
        """Whether the value at a JSON pointer, or some of it, is unknown because the object is partial."""
        try:
            return self._handle.lacks(text(pointer, "a pointer"))
        except Err as refusal:
            raise InvalidError(payload(refusal)) from None

    def label(self, key: str) -> str | None:
        """The value of one label."""
        value = self._handle.label(text(key, "a label's key"))
        if value is None and self._handle.partial():
            self._require(_entry_pointer("labels", key))
        return value

    def annotation(self, key: str) -> str | None:
        """The value of one annotation."""
        value = self._handle.annotation(text(key, "an annotation's key"))
        if value is None and self._handle.partial():
            self._require(_entry_pointer("annotations", key))
        return value

    def condition(self, name: str) -> dict[str, Any] | None:
        """The entry of `status.conditions` that has this type, such as `Ready`."""
        self._require("/status/conditions")
        document = self._handle.condition(text(name, "a condition's type"))
        return None if document is None else decode(document)

    def is_owned_by(self, owner: "Object") -> bool:
        """Whether one of its `owners` has the UID of `owner`."""
        return any(reference.get("uid") == owner.uid for reference in self.owners)

    def matches(self, selector: str) -> bool:
        """Whether its labels satisfy a selector such as `app in (web, api)`."""
        self._require("/metadata/labels")
        try:
            return self._handle.matches(text(selector, "a selector"))
        except Err as refusal:
            raise InvalidError(payload(refusal)) from None

    def field(self, pointer: str, default: Any = None) -> Any:
        """The value at a JSON pointer, such as `/spec/replicas`, or `default` if it is missing or null.

        In an array, `*` stands for every element: `/spec/containers/*/image` is a list of the images.
        """
        self._require(pointer)
        try:
            document = self._handle.field(text(pointer, "a pointer"))
        except Err as refusal:
            raise InvalidError(payload(refusal)) from None
        return default if document is None or document == "null" else decode(document)

    def to_dict(self) -> dict[str, Any]:
        """A copy of the whole object."""
        self._require("")
        whole: dict[str, Any] = decode(self._handle.json())
        return whole

    def to_json(self) -> str:
        """The whole object as JSON. Of a partial object, it has the fields that are known."""
        return self._handle.json()

    def as_owner(self, *, controller: bool = True) -> dict[str, Any]:
        """An entry for the `ownerReferences` of another object, which the cluster then deletes with this one."""
        reference = {"apiVersion": self.api_version, "kind": self.kind, "name": self.name, "uid": self.uid}
        return {**reference, "controller": True} if controller else reference

    def _require(self, pointer: str) -> None:
        if self._handle.partial() and self.lacks(pointer):
            raise PartialObjectError(
                f"cannot read {pointer or 'all'} of {self.target}: the object is partial; "
                "check `lacks` first, or take the known fields from `to_json`"
            )

    def __str__(self) -> str:
        return str(self.key)

    def __repr__(self) -> str:
        return "<Object of an earlier call>" if self._handle is EXPIRED else f"<{self.target}>"


def _entry_pointer(mapping: str, key: str) -> str:
    return f"/metadata/{mapping}/{key.replace('~', '~0').replace('/', '~1')}"
