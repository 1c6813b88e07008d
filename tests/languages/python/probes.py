"""One function for each thing that could go wrong in Python alone."""

import importlib
import json
import logging
import random
import sys
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import kubehook
import semver
from kubehook import Event, Object, cache, cluster, http, metrics, on, state
from settings import config


def outcome(action: Callable[[], object]) -> str:
    try:
        action()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


def divide(numerator: int, denominator: int) -> float:
    return numerator / denominator


def traceback(event: Event, obj: Object) -> None:
    divide(1, 0)


def foreseen(event: Event, obj: Object) -> None:
    raise kubehook.TemporaryError("not yet")


def wrapped(event: Event, obj: Object) -> None:
    try:
        obj.field("no pointer")
    except kubehook.InvalidError as error:
        raise ValueError("cannot read it") from error


def leave(event: Event, obj: Object) -> None:
    sys.exit(3)


def recurse(event: Event, obj: Object) -> None:
    recurse(event, obj)


def late_imports(event: Event, obj: Object) -> None:
    import tomllib

    from late.greeting import GREETING

    print(GREETING, tomllib.loads("a = 1"), importlib.import_module("fractions").Fraction(2, 4))
    print(datetime.strptime("3 Feb 2031", "%d %b %Y").date(), "é".encode("cp850").hex(), "é.fr".encode("idna").decode())


def dependency(event: Event, obj: Object) -> None:
    print(semver.Version.parse("1.9.0").bump_minor())


generator, seeded = random.Random(), random.Random(7)
states_when_built = (random.getstate(), generator.getstate(), seeded.getstate())


def seeds(event: Event, obj: Object) -> None:
    states = (random.getstate(), generator.getstate(), seeded.getstate())
    print(*("frozen" if now == then else "fresh" for now, then in zip(states, states_when_built, strict=True)))


def output(event: Event, obj: Object) -> None:
    print(json.dumps({"padding": "é" * 100_000, "last": True}))
    print("no newline", end="")
    log = logging.getLogger(__name__)
    log.debug("quiet")
    log.warning("half a pair: %s", "\ud800")
    try:
        divide(1, 0)
    except ZeroDivisionError:
        log.exception("caught")


kept: list[Any] = []


def keep(event: Event, obj: Object) -> None:
    unfinished = cache.list("probes")
    kept.extend([event, obj, next(unfinished), unfinished])


def use_kept(event: Event, obj: Object) -> None:
    old_event, lent, listed, unfinished = kept
    print(outcome(lambda: old_event.attempt))
    print(outcome(lambda: lent.name))
    print(outcome(lambda: listed.spec))
    print(outcome(lambda: next(unfinished).name))
    print(outcome(lambda: cluster.record_event(lent, "Late", "too late")))


def many_objects() -> Iterator[Object]:
    """More than an instance may hold, given that there are four probes."""
    for _ in range(2600):
        yield from cache.list("probes")


def handles(event: Event, obj: Object) -> None:
    print(sum(1 for _ in many_objects()))
    print(outcome(lambda: list(many_objects())))


def wrong_types(event: Event, obj: Object) -> None:
    number: Any = 200
    print(outcome(lambda: metrics.count("answers_total", labels={"status": number})))
    print(outcome(lambda: cache.get("probes", number)))
    print(outcome(lambda: obj.label("\ud800")))
    print(outcome(lambda: state.set("when", datetime.min)))
    print(outcome(lambda: event.requeue_after(-1)))
    print(outcome(lambda: event.report("rule", "this is no policy")))
    print(outcome(lambda: on.synced()(lambda: None)))
    nothing: Any = None
    print(outcome(lambda: kubehook.subresources.scale(obj.target, nothing)))
    print(outcome(lambda: cluster.merge_status(nothing, {})))


async def coroutine() -> None:
    print("never")


def kopf_style(spec: object, **_: object) -> None:
    print("never")


untyped: Any = on
refusals_when_built = [
    outcome(lambda: untyped.synced()(coroutine)),
    outcome(lambda: untyped.delete()(kopf_style)),
    outcome(lambda: untyped.delete(kopf_style)),
    outcome(lambda: untyped.delete("v1", "Pod", labels={})),
    outcome(lambda: untyped.delete("v1", "Pod", namespaces="shop")),
    outcome(lambda: kubehook.config.get("label")),
    outcome(lambda: state.get("calls")),
    outcome(lambda: config.mode),
    outcome(lambda: kubehook.declare_config(dict)),
    outcome(lambda: untyped.change("v1", "Pod", owns=[("v1", "Secret")])),
]


def refusals(event: Event, obj: Object) -> None:
    print(*refusals_when_built, sep="\n")


untyped.create("v1", "Endpoints")(lambda event, obj: coroutine())


def hand_over_bytes(event: Event, obj: Object) -> None:
    large = "x" * 2**17
    for _ in range(128):
        state.set("large", large)
        state.compare_and_swap("large", large, large)
        outcome(lambda: http.post("https://denied.example.com", body=large))
    print(state.get("large") == large)


def take_empties(event: Event, obj: Object) -> None:
    print(sum(len(obj.annotations) for _ in range(2**17)))


def read_empties(event: Event, obj: Object) -> None:
    reply = http.post("https://hooks.example.com", body=b"")
    print(repr((obj.annotation("a"), obj.annotation("b"), obj.labels, state.keys("none"), reply.body)))


def declared_config(event: Event, obj: Object) -> None:
    print(config.mode, config.ratio, config.servers, config.labels)


calls_of_this_instance = 0


def draw(event: Event, obj: Object) -> None:
    """Waits for a reply, so that the host starts another instance for the next call."""
    global calls_of_this_instance
    calls_of_this_instance += 1
    draws = [random.random(), generator.random(), uuid.uuid4()]
    fresh = [state.compare_and_swap(f"drawn/{drawn}", None, True) for drawn in draws]
    http.get("https://hooks.example.com")
    print(json.dumps({"calls": calls_of_this_instance, "fresh": fresh}))


draw_again = draw
