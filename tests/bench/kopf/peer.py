"""The benchmark's Kopf peer: `peer.py EVERY` indexes the Pods of the cluster in KUBECONFIG, and checks their images."""

import sys
from typing import Any

import kopf

EVERY = int(sys.argv[1])
events = 0
denied = 0


# Handlers are async, since Kopf would run any other on a thread pool.
@kopf.index("v1", "pods")
async def pods(namespace: str | None, name: str | None, body: kopf.Body, **_: Any) -> dict[object, object]:
    metadata = {key: value for key, value in body.metadata.items() if key != "managedFields"}
    return {(namespace, name): {**body, "metadata": metadata}}


@kopf.on.event("v1", "pods")
async def check_images(spec: kopf.Spec, **_: Any) -> None:
    global events, denied
    denied += sum(not container["image"].startswith("registry.example.com/") for container in spec["containers"])
    events += 1
    if events % EVERY == 0:
        print(events, denied, flush=True)


settings = kopf.OperatorSettings()
settings.posting.enabled = False
settings.scanning.disabled = True
kopf.run(settings=settings, standalone=True, clusterwide=True)
