"""The circumstances of a call."""

from typing import Literal

from componentize_py_types import Err
from wit_world.imports import events

from ._errors import PermanentError, UnavailableError
from ._manifest import manifest
from ._wire import Duration, encode_present, milliseconds, payload, readable


class Event:
    """What a handler may want to know beside the object. It is usable until the running call ends."""

    __slots__ = ("_handle",)

    def __init__(self, handle: events.Event) -> None:
        self._handle = handle

    @property
    def subscription(self) -> str:
        """The name of the subscription that the object belongs to."""
        return self._handle.subscription()

    @property
    def id(self) -> str:
        """Identifies the event, in the form of a UUID. A repeat has the same id, also after a restart or a failover."""
        return self._handle.id()

    @property
    def initial(self) -> bool:
        """Whether this add is no news: the object was handled before a restart, or predates the subscription."""
        return self._handle.initial()

    @property
    def merged(self) -> bool:
        """Whether this event stands for several changes, or may do so because a relist found it."""
        return self._handle.merged()

    @property
    def final_state_unknown(self) -> bool:
        """Whether this is a delete that the host inferred, so that the object may have changed before it went."""
        return self._handle.final_state_unknown()

    @property
    def unsubscribed(self) -> bool:
        """Whether this is a delete with the reason `unsubscribed`. It never makes a request."""
        return self._handle.unsubscribed()

    @property
    def cause(self) -> str | None:
        """For a resync: `periodic`, `requeue`, `requested`, `configuration`, `lookup`, `owned` or `reload`, so far."""
        return self._handle.cause()

    @property
    def attempt(self) -> int:
        """1, plus the number of calls in a row that have failed for this object."""
        return self._handle.attempt()

    def delete_reason(self) -> Literal["deleted", "unselected", "unsubscribed"] | None:
        """For a delete, why the object has left. With a selector on the subscription, it can cost one request.

        An `unselected` object has changed, and no longer matches the selectors. For an `unsubscribed` one, the
        subscription or a grant has changed.
        """
        try:
            reason = self._handle.delete_reason()
        except Err as refusal:
            raise UnavailableError(payload(refusal)) from None
        match reason:
            case None | "deleted" | "unselected":
                return reason
            case _:
                return "unsubscribed"

    def still_exists(self) -> bool:
        """Asks the cluster if the object exists now. In a delete, true means that it only left the subscription."""
        try:
            return self._handle.still_exists()
        except Err as refusal:
            raise UnavailableError(payload(refusal)) from None

    def requeue_after(self, delay: Duration) -> None:
        """If this call succeeds, has the object resynced after `delay`, in place of any earlier such request."""
        self._handle.requeue_after(milliseconds(delay))

    def report(
        self,
        rule: str,
        message: str,
        *,
        result: Literal["fail", "warn", "pass", "skip", "error"] = "fail",
        severity: Literal["info", "low", "medium", "high", "critical"] = "medium",
        category: str | None = None,
        field: str | None = None,
        container: str | None = None,
        image: str | None = None,
    ) -> None:
        """Reports a finding on this call's object. If the call succeeds, its findings replace the earlier ones.

        `rule` is one word, such as `owner-label`. The object is evaluated again whenever a change matches what the call
        looked up in a cache.

        `field` is a JSON pointer to what is wrong, or to where it is missing. A waiver that names the `container` or
        the `image` covers the whole finding, so report each container on its own.
        """
        if not manifest.policy:
            raise PermanentError("only a policy may report findings: add `kubehook.declare(policy=True)` to plugin.py")
        about = {"category": category, "field": field, "container": container, "image": image}
        self._handle.report(
            encode_present(rule=rule, result=result, severity=severity, message=readable(message), **about)
        )
