"""A plugin's own metrics, with Prometheus' rules for names. They outlive crashes and reloads.

The number of series is capped, so keep the names of objects out of labels.
"""

from wit_world.imports import metrics

from ._wire import Pairs, ask, pairs, text

__all__ = ["count", "gauge"]


def count(name: str, amount: float = 1, *, labels: Pairs = ()) -> None:
    """Adds to a counter."""
    ask(metrics.count, text(name, "a metric's name"), pairs(labels, "a label"), float(amount))


def gauge(name: str, value: float, *, labels: Pairs = ()) -> None:
    """Sets a gauge."""
    ask(metrics.gauge, text(name, "a metric's name"), pairs(labels, "a label"), float(value))
