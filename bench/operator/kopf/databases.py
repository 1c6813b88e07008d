"""The benchmark's Kopf peer for examples/database-operator: `databases.py API_URL`, on the cluster in KUBECONFIG."""

import contextlib
import secrets
import sys
from datetime import UTC, datetime
from typing import Any

import kopf
import requests
from kubernetes import client, config

API = sys.argv[1]
DATABASES = ("example.com", "v1", "databases")
APPLY: dict[str, Any] = {"field_manager": "databases", "force": True, "_content_type": "application/apply-patch+yaml"}

config.load_kube_config()  # type: ignore[no-untyped-call]
core, apps, custom = client.CoreV1Api(), client.AppsV1Api(), client.CustomObjectsApi()


@kopf.on.resume(*DATABASES)
@kopf.on.create(*DATABASES)
@kopf.on.update(*DATABASES)
def reconcile(body: kopf.Body, patch: kopf.Patch, **_: Any) -> None:
    is_ready = reconcile_children(body)
    ready = condition(body, "Ready", is_ready, "PodReady" if is_ready else "PodNotReady")
    last = last_condition(body, "Provisioned")
    try:
        if last.get("status") != "True" or last["observedGeneration"] != body.meta["generation"]:
            requests.put(url(body), json=dict(body.spec), timeout=10).raise_for_status()
    except requests.RequestException as error:
        patch.status["conditions"] = [condition(body, "Provisioned", False, "RequestFailed", str(error)), ready]
        raise
    patch.status["conditions"] = [condition(body, "Provisioned", True, "Provisioned"), ready]


@kopf.on.delete(*DATABASES)
def finalize(body: kopf.Body, **_: Any) -> None:
    response = requests.delete(url(body), timeout=10)
    if response.status_code != 404:
        response.raise_for_status()


def is_owned(meta: kopf.Meta, **_: Any) -> bool:
    return any(owner["kind"] == "Database" for owner in meta.get("ownerReferences", []))


# Kopf has no owner watch, so a change of a child annotates its Database, which runs the update handler.
@kopf.on.event("v1", "secrets", when=is_owned)
@kopf.on.event("v1", "services", when=is_owned)
@kopf.on.event("apps", "v1", "statefulsets", when=is_owned)
def wake_owner(event: kopf.RawEvent, meta: kopf.Meta, **_: Any) -> None:
    if event["type"] in ("MODIFIED", "DELETED"):
        change = {"metadata": {"annotations": {"example.com/child-version": meta["resourceVersion"]}}}
        with contextlib.suppress(client.exceptions.NotFoundException):
            custom.patch_namespaced_custom_object(
                "example.com", "v1", meta["namespace"], "databases", meta["name"], change
            )


def reconcile_children(db: kopf.Body) -> bool:
    """Writes the children, and returns whether the server is ready."""
    name, namespace = db.meta["name"], db.meta["namespace"]
    metadata = {"name": name, "ownerReferences": [kopf.build_owner_reference(db)]}
    labels = {"example.com/database": name}
    secret: Any = {"metadata": metadata, "stringData": {"POSTGRES_PASSWORD": secrets.token_hex(16)}}
    with contextlib.suppress(client.exceptions.ConflictException):
        core.create_namespaced_secret(namespace, secret)

    spec: dict[str, Any] = {"clusterIP": "None", "selector": labels, "ports": [{"port": 5432}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
    core.patch_namespaced_service(name, namespace, service, **APPLY)

    container = {"name": "db", "image": db.spec["image"], "envFrom": [{"secretRef": {"name": name}}]}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"serviceName": name, "selector": {"matchLabels": labels}, "template": pod}
    stateful_set = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec}
    status = apps.patch_namespaced_stateful_set(name, namespace, stateful_set, **APPLY).status
    return bool(status and status.ready_replicas)


def url(db: kopf.Body) -> str:
    return f"{API}/databases/{db.meta.namespace}/{db.meta.name}"


def last_condition(db: kopf.Body, name: str) -> dict[str, Any]:
    return next((entry for entry in db.status.get("conditions", []) if entry["type"] == name), {})


def condition(db: kopf.Body, name: str, is_true: bool, reason: str, message: str = "") -> dict[str, Any]:
    last = last_condition(db, name)
    since = last["lastTransitionTime"] if last.get("status") == str(is_true) else f"{datetime.now(UTC):%FT%TZ}"
    entry = {"type": name, "status": str(is_true), "reason": reason, "message": message}
    return {**entry, "lastTransitionTime": since, "observedGeneration": db.meta["generation"]}


settings = kopf.OperatorSettings()
# `queueing.worker_limit` would be unfair, since a worker holds its place for 5 s after its last event.
settings.execution.max_workers = 16
kopf.run(settings=settings, standalone=True, clusterwide=True)
