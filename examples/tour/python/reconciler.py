"""The handler for Deployments, which counts the Pods that each one owns."""

import json

from kubehook import Event, Object, cache, cluster, selector_text


def reconcile(event: Event, deployment: Object) -> None:
    pods = [
        {"name": pod.name, "owned": pod.is_owned_by(deployment), "controller": (pod.controller or {}).get("name")}
        for pod in cache.list("pods", namespace=deployment.namespace)
    ]
    line = {
        "reconciled": deployment.name,
        "cause": event.cause,
        "generation": deployment.generation,
        "condition": deployment.condition("Counted"),
        "podSpec": deployment.pod_spec,
        "selector": selector_text(deployment.field("/spec/selector")),
        "pods": pods,
        "changed": cluster.set_condition(deployment, "Counted", True, "PodsListed", "thé"),
    }
    if replicas := sum(1 for pod in pods if pod["owned"]):
        cluster.merge_status(deployment, {"replicas": replicas})
    print(json.dumps(line))
