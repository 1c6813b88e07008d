"""Prints a line for each event. On an add or an update it also runs the errand that the `do` annotation names.

Deployments go to a reconciler instead. At admission, which has no stdout, it logs the request.
"""

import json
import logging

import kubehook
from kubehook import Event, Index, LiveConfigMap, Object, Owned, Request, Response, admission, on, schedule, state
from reconciler import reconcile
from review import log_request, protect, publish

import errands

log = logging.getLogger(__name__)

kubehook.declare(policy=True, namespace_local=True, durable_state=True, concurrency=2)
kubehook.needs.kubernetes("v1", "Secret", ["patch"])
kubehook.needs.kubernetes("apps/v1", "Deployment", ["patch"], subresource="scale")
# This has no handlers of its own, so it goes to the fallbacks, as does the subscription that an errand opens.
kubehook.watch(
    "v1", "ConfigMap", name="maps", operations=["CREATE", "UPDATE", "DELETE"], indexes={"team": Index.label("team")}
)
on.change(
    "apps/v1",
    "Deployment",
    name="workloads",
    namespace_selector="!frozen",
    events=["add", "update"],
    owns=[Owned("v1", "Pod")],
)(reconcile)
on.mutate(fallback=True)(publish)


@on.create(fallback=True)
def created(event: Event, obj: Object) -> None:
    if admission.is_active():
        log_request()
    else:
        announce("add", event, obj, initial=event.initial)
    errands.run(event, obj)


@on.update(fallback=True)
def updated(event: Event, old: Object, new: Object) -> None:
    announce("update", event, new, oldNote=note_of(old), oldPartial=old.partial, merged=event.merged)
    errands.run(event, new)


@on.resync(fallback=True)
def resynced(event: Event, obj: Object) -> None:
    announce("resync", event, obj, cause=event.cause)
    errands.judge(event, obj)


@on.delete(fallback=True)
def deleted(event: Event, obj: Object) -> None:
    if admission.is_active():
        protect(event, obj)
        return
    announce(
        "delete",
        event,
        obj,
        finalStateUnknown=event.final_state_unknown,
        stillExists=event.still_exists(),
        unsubscribed=event.unsubscribed,
    )


@on.finalize(fallback=True)
def finalize(event: Event, obj: Object) -> None:
    announce("finalize", event, obj, terminating=obj.terminating)


@on.synced()
def synced() -> None:
    log.info("synced")


@on.timer()
def ring_once(name: str) -> None:
    print(json.dumps({"timer": name}))
    schedule.cancel(name)


@on.configure()
def configured(maps: list[LiveConfigMap]) -> None:
    for config_map in maps:
        print(json.dumps({"configured": config_map.name, "data": config_map.data}))


@on.request()
def echo(request: Request) -> Response:
    return Response(201, headers={"x-query": request.query, "x-to": request.header("x-from") or ""}, body=request.body)


def announce(what: str, event: Event, obj: Object, **more: object) -> None:
    """The count of calls is in `state`, so it goes on across a restart, and across a reload into another language."""
    calls = state.get("calls", 0) + 1
    state.set("calls", calls)
    line = {
        "event": what,
        "subscription": event.subscription,
        "name": obj.name,
        "id": event.id,
        "reason": event.delete_reason(),
        "partial": obj.partial,
        "note": note_of(obj),
        "attempt": event.attempt,
        "calls": calls,
    }
    print(json.dumps(line | more))


def note_of(obj: Object) -> str | None:
    """A partial object may lack its annotations, and reading one would then raise."""
    return None if obj.lacks("/metadata/annotations/note") else obj.annotation("note")
