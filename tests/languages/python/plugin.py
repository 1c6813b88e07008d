"""What is particular to Python. A ConfigMap's name picks the probe that runs, and the other kinds show routing."""

import logging
from typing import Any

import kubehook
from kubehook import Event, Object, on

import probes

logging.getLogger(__name__).info("there is no host to take this line, and the build goes on")

kubehook.declare(version="1.2.3")
kubehook.watch("v1", "Namespace")
front = kubehook.watch("v1", "Service", name="front", label_selector="tier=front")


@on.create("v1", "ConfigMap", name="probes")
def probe(event: Event, obj: Object) -> None:
    if obj.namespace == "default":
        getattr(probes, obj.name.replace("-", "_"))(event, obj)


@on.change(front)
def front_changed(event: Event, service: Object) -> None:
    print("front changed", service)


@on.update(front)
def front_updated(event: Event, old: Object, new: Object) -> None:
    print("front updated", old.label("color"), new.label("color"))


@on.create("v1", "Service", name="back", label_selector="tier=back")
def back_created(event: Event, service: Object) -> None:
    print("back created", service)


@on.finalize("v1", "ServiceAccount")
def clean_up(event: Event, account: Object) -> None:
    print("finalized", account)


@on.every(3600)
@on.cron("30 1 * * *")
def tick() -> None:
    print("tick")


@on.mutate("v1", "PodTemplate")
def label(event: Event, body: dict[str, Any]) -> Any:
    body["metadata"]["labels"] = {"seen": "yes"}
    return dict(body) if body["metadata"]["name"] == "copied" else body
