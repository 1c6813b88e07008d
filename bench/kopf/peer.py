"""The benchmark's Kopf peer: `peer.py EVERY` caches the Pods of the cluster in KUBECONFIG, and checks their images."""

import sys
from typing import Any

import kopf

EVERY = int(sys.argv[1])
events = 0
denied = 0
# `kopf.index` would be the usual cache, but it had not indexed 10,000 Pods after five minutes.
pods: dict[str | None, object] = {}


# It is async, since Kopf would run any other handler on a thread pool.
@kopf.on.event("v1", "pods")
async def check_images(uid: str | None, body: kopf.Body, spec: kopf.Spec, **_: Any) -> None:
    global events, denied
    metadata = {key: value for key, value in body.metadata.items() if key != "managedFields"}
    pods[uid] = {**body, "metadata": metadata}
    denied += sum(not container["image"].startswith("registry.example.com/") for container in spec["containers"])
    events += 1
    if events % EVERY == 0:
        print(events, denied, flush=True)


settings = kopf.OperatorSettings()
settings.posting.enabled = False
settings.scanning.disabled = True
kopf.run(settings=settings, standalone=True, clusterwide=True)
