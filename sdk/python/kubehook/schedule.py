"""Calls that a plugin asks for. Each but `retry_after` takes effect if the running call succeeds.

Timers that are set in `on.startup` or `on.configure` last as long as that version. Others outlive reloads. Setting a
timer as it already is leaves its time alone, and ticks that were missed do not pile up.
"""

from wit_world.imports import schedule

from ._names import Key, wire_key
from ._wire import Duration, ask, encode_present, milliseconds, text

__all__ = ["cancel", "cron", "every", "resync", "resync_selected", "retry_after"]


def resync(subscription: str, key: Key) -> None:
    """Resyncs one object of a subscription, if it is there, with the cause `requested`."""
    ask(schedule.resync, text(subscription, "a subscription's name"), wire_key(key))


def resync_selected(
    subscription: str,
    *,
    namespace: str | None = None,
    label_selector: str | None = None,
    index: str | None = None,
    value: str | None = None,
) -> None:
    """Resyncs the objects that `cache.list` would give. Each is a call of its own, with its own timeout and retries."""
    selection = encode_present(namespace=namespace, labelSelector=label_selector, index=index, value=value)
    ask(schedule.resync_selected, text(subscription, "a subscription's name"), selection)


def every(name: str, interval: Duration) -> None:
    """Has `on.timer` called with `name` at this interval."""
    ask(schedule.every, text(name, "a timer's name"), milliseconds(interval))


def cron(name: str, expression: str, time_zone: str = "UTC") -> None:
    """Has `on.timer` called with `name` by a cron expression of five fields, in a zone such as `Europe/Paris`."""
    ask(schedule.cron, text(name, "a timer's name"), text(expression, "an expression"), text(time_zone, "a time zone"))


def cancel(name: str) -> None:
    """Stops a timer, if there is one of that name."""
    ask(schedule.cancel, text(name, "a timer's name"))


def retry_after(delay: Duration) -> None:
    """If the running call fails and is retried, the retry waits at least this long, even if the object changes or goes.

    The longest request counts, up to 10 minutes. A reload or a restart ends the wait.
    """
    schedule.retry_after(milliseconds(delay))
