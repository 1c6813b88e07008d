"""Subresources, such as `scale`, and reviews. A subresource needs a grant of its own.

To patch one, pass `subresource=` to a patch of `kubehook.cluster`. Preconditions are the same as there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from wit_world.imports import subresources

from . import cluster
from ._names import Key, Target, wire_key, wire_target
from ._wire import Duration, ask, decode, encode, encode_present, seconds, text, texts

__all__ = ["PodLog", "create", "evict", "get", "read_log", "review", "scale", "token", "update"]


@dataclass(frozen=True)
class PodLog:
    """The end of a container's log."""

    text: str = field(repr=False)
    truncated: bool
    """Whether the text was cut off at its limit in bytes, so that the newest lines are missing."""


def get(target: Target, subresource: str) -> Any:
    """Reads a subresource. It needs `get`."""
    return decode(ask(subresources.get, wire_target(target), text(subresource, "a subresource")))


def create(
    target: Target,
    subresource: str,
    body: dict[str, Any],
    *,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Any:
    """Posts to a subresource, such as `binding`, and returns the answer. It needs `create`."""
    request = wire_target(target), text(subresource, "a subresource"), encode(body, "the body")
    return decode(ask(subresources.create, *request, encode_present(uid=uid, resourceVersion=resource_version)))


def update(
    target: Target,
    subresource: str,
    body: dict[str, Any],
    *,
    uid: str | None = None,
    resource_version: str | None = None,
) -> Any:
    """Replaces a subresource, such as `approval`, and returns the answer. It needs `update`."""
    request = wire_target(target), text(subresource, "a subresource"), encode(body, "the body")
    return decode(ask(subresources.update, *request, encode_present(uid=uid, resourceVersion=resource_version)))


def scale(target: Target, replicas: int) -> None:
    """Sets a workload's number of replicas. It needs `patch` on `scale`."""
    # In a merge patch, None would remove the field, and so scale to zero.
    if type(replicas) is not int:
        raise TypeError(f"`replicas` must be an int, not {type(replicas).__name__}")
    cluster.merge_patch(target, {"spec": {"replicas": replicas}}, subresource="scale")


def evict(pod: Key, *, grace_period: Duration | None = None, uid: str | None = None) -> None:
    """Evicts a Pod, or raises `ConflictError` if a PodDisruptionBudget forbids it. It needs `create` on `eviction`."""
    options = encode_present(uid=uid, gracePeriodSeconds=seconds(grace_period))
    ask(subresources.create, wire_target(_core_target("Pod", pod)), "eviction", "{}", options)


def read_log(
    pod: Key,
    *,
    container: str | None = None,
    tail_lines: int | None = None,
    since: Duration | None = None,
    previous: bool = False,
    timestamps: bool = False,
    limit_bytes: int | None = None,
) -> PodLog:
    """The last lines of a Pod's log: 1,000 by default, and at most 1 MiB. It needs `get` on `log`."""
    options = encode_present(
        container=container,
        tailLines=tail_lines,
        sinceSeconds=seconds(since),
        previous=previous or None,
        timestamps=timestamps or None,
        limitBytes=limit_bytes,
    )
    log = ask(subresources.read_log, wire_key(pod), options)
    return PodLog(log.text, log.truncated)


def token(account: Key, *, audiences: Sequence[str] = (), expiration: Duration | None = None) -> str:
    """A token of a ServiceAccount, which the host masks in logs. It needs `create` on `token`."""
    spec: dict[str, Any] = {"audiences": texts(audiences, "`audiences`")}
    if expiration is not None:
        spec["expirationSeconds"] = seconds(expiration)
    answer = create(_core_target("ServiceAccount", account), "token", {"spec": spec})
    return str(answer["status"]["token"])


def review(body: dict[str, Any]) -> dict[str, Any]:
    """Sends a review, such as a SubjectAccessReview, and returns it with its `status`. It needs `create`."""
    answer: dict[str, Any] = decode(ask(subresources.review, encode(body, "the review")))
    return answer


def _core_target(kind: str, key: Key) -> Target:
    checked = wire_key(key)
    return Target("v1", kind, checked.namespace, checked.name)
