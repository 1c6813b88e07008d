"""One errand for each capability."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import kubehook
from kubehook import (
    Event,
    Key,
    Object,
    Target,
    cache,
    cluster,
    coverage,
    http,
    metrics,
    schedule,
    state,
    subresources,
    subscriptions,
)


@dataclass
class Config:
    hook: str


config = kubehook.declare_config(Config)
log = logging.getLogger(__name__)


def run(event: Event, obj: Object) -> None:
    note = obj.annotation("note") or ""
    judge(event, obj)
    match obj.annotation("do"):
        case "flake" if event.attempt < 3:
            raise kubehook.TemporaryError(f"not yet: {note}")
        case "postpone":
            schedule.retry_after(int(note))
            raise kubehook.TemporaryError("postponed")
        case "subscriptions":
            list_subscriptions()
        case "refuse":
            raise kubehook.PermanentError(f"never: {note}")
        case "crash":
            raise RuntimeError(f"boom: {note}")
        case "describe":
            describe(obj)
        case "list":
            list_others(obj)
        case "copy":
            copy(obj, note)
        case "edit":
            edit(obj, note)
        case "peek":
            peek(obj, note)
        case "trespass":
            trespass(obj)
        case "post":
            post(config.hook, note)
        case "post-elsewhere":
            post("https://elsewhere.example.com/token", note)
        case "later":
            later(event, obj)
        case "follow":
            follow(obj)
        case "dismiss":
            subscriptions.dismiss("accounts", [obj.key])
        case "unfollow":
            subscriptions.unsubscribe("accounts")
        case "remember":
            remember(note)
        case "swap":
            swap(note)
        case "wrap":
            wrap(obj, note.split())
        case "measure":
            print(json.dumps({"quantity": kubehook.parse_quantity(note)}))
        case "scale":
            scale(Target("apps/v1", "Deployment", *obj.key))
        case "retire":
            cluster.delete(Target("apps/v1", "Deployment", *obj.key), foreground=True, grace_period=7)
        case "drain":
            drain(obj.key)
        case "authorize":
            authorize(obj.key)
        case "file":
            Path("/out/copy.txt").write_text(Path("/in/text.txt").read_text() + note)


def judge(event: Event, obj: Object) -> None:
    """Fails a ConfigMap whose `needs` annotation names one that is missing."""
    needed = obj.annotation("needs")
    if needed is None:
        return
    if found := cache.get("maps", Key(obj.namespace, needed)):
        event.report("needs", f"{found.name} is there", result="pass")
    else:
        event.report(
            "needs",
            f"{needed} is missing",
            severity="high",
            category="références",
            field="/metadata/annotations/needs",
            container="app",
            image="web:1",
        )


def describe(obj: Object) -> None:
    line = {
        "apiVersion": obj.api_version,
        "kind": obj.kind,
        "plural": obj.plural,
        "namespace": obj.namespace,
        "uid": obj.uid,
        "resourceVersion": obj.resource_version,
        "team": obj.label("team"),
        "labels": obj.labels,
        "annotations": obj.annotations,
        "matches": [obj.matches("team in (a, b)"), obj.matches("!team")],
        "data": obj.field("/data"),
        "absent": obj.field("/no/such/field"),
        "whole": obj.to_dict(),
        "cluster": cluster.url(),
    }
    print(json.dumps(line))


def list_others(obj: Object) -> None:
    cached = cache.list("maps", namespace=obj.namespace, label_selector="team=a", page_size=2)
    live = cluster.list("v1", "ConfigMap", namespace=obj.namespace, label_selector="team=a", page_size=2)
    itself = cluster.get(obj.target)
    nobody = cluster.get(Target("v1", "ConfigMap", obj.namespace, "nobody"))
    line = {
        "indexed": [other.name for other in cache.list("maps", index="team", value="b")],
        "cached": [other.name for other in cached],
        "live": [other.name for other in live],
        "itself": itself and itself.name,
        "nobody": nobody and nobody.name,
    }
    print(json.dumps(line))


def secret_for(obj: Object, note: str) -> dict[str, Any]:
    metadata = {"namespace": obj.namespace, "name": obj.name, "ownerReferences": [obj.as_owner()]}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"note": note}}


def copy(obj: Object, note: str) -> None:
    secret = cluster.apply(secret_for(obj, note))
    cluster.record_event(obj, "Copied", note)
    metrics.count("copies_total", labels={"kind": secret.kind})
    metrics.gauge("copy_ratio", 0.5)
    log.warning("copied %s", note)


def edit(obj: Object, note: str) -> None:
    created = cluster.create(secret_for(obj, note))
    cluster.merge_patch(created.target, {"metadata": {"annotations": {"note": note}}})
    cluster.json_patch(created.target, [{"op": "remove", "path": "/metadata/annotations/note"}])
    try:
        cluster.delete(created.target, uid=created.uid, resource_version=created.resource_version)
    except kubehook.ConflictError:
        print("conflict")
    cluster.delete(created.target)


def peek(obj: Object, part: str) -> None:
    """Reads the part that the note names of a Secret that the tour may write and not get. Then it deletes that."""
    secret = cluster.apply(secret_for(obj, part))
    lacks = [secret.lacks("/metadata/uid"), secret.lacks("/data")]
    print(json.dumps({"partial": secret.partial, "lacks": lacks, "known": json.loads(secret.to_json())}))
    reads: dict[str, Callable[[], object]] = {
        "label": lambda: secret.label("example.com/team"),
        "labels": lambda: secret.labels,
        "annotation": lambda: secret.annotation("note"),
        "annotations": lambda: secret.annotations,
        "matches": lambda: secret.matches("!team"),
        "terminating": lambda: secret.terminating,
        "whole": secret.to_dict,
    }
    value = reads[part]() if part in reads else secret.field(part)
    cluster.delete(secret.target)
    print(json.dumps({"peeked": value}))


def trespass(obj: Object) -> None:
    """The first refusal is caught. The second is not, and fails the call permanently."""
    try:
        cluster.delete(obj.target)
    except kubehook.ForbiddenError:
        print("forbidden")
    cache.get("no-such-subscription", obj.key)


def post(url: str, note: str) -> None:
    response = http.post(url, headers={"x-from": "tour"}, json={"note": note}).raise_for_status()
    print(json.dumps({"status": response.status, "id": response.header("x-id"), "body": response.json()}))


def later(event: Event, obj: Object) -> None:
    schedule.resync("maps", Key(obj.namespace, "first"))
    schedule.resync_selected("maps", label_selector="team=b")
    event.requeue_after(60)
    schedule.every("soon", timedelta(minutes=2))
    schedule.cron("nightly", "0 3 * * *", "Europe/Paris")


def list_subscriptions() -> None:
    for own in subscriptions.current():
        line = {
            "name": own.name,
            "apiVersion": own.api_version,
            "kind": own.kind,
            "plural": own.plural,
            "namespaced": own.namespaced,
            "finalizer": own.finalizer,
            "dynamic": own.dynamic,
            "coverage": [
                coverage.may_watch(own.api_version, own.kind),
                coverage.covers(own.name, Key(namespace="shop", name="web")),
                coverage.delivers_adds(own.name),
            ],
        }
        print(json.dumps(line))


def follow(obj: Object) -> None:
    """Follows the ServiceAccount that has the ConfigMap's name."""
    for kind in subscriptions.kinds():
        if "watch" in kind.granted:
            print(json.dumps({"following": kind.plural, "namespaced": kind.namespaced}))
            subscriptions.subscribe(kind.api_version, kind.kind, name="accounts", filtered=True)
    subscriptions.admit("accounts", [obj.key])


def remember(note: str) -> None:
    state.set(f"note/{note}", note)
    state.set("note/gone", "")
    state.delete("note/gone")
    print(json.dumps({"keys": state.keys("note/"), "kept": state.get(f"note/{note}")}))


def swap(note: str) -> None:
    swapped = [
        state.compare_and_swap("lock", None, note),
        state.compare_and_swap("lock", "wrong", None),
        state.compare_and_swap("lock", note, None),
    ]
    print(json.dumps({"swapped": swapped, "keys": state.keys("lock")}))


def wrap(obj: Object, words: list[str]) -> None:
    """Wraps the problem `invalid` once for each word. A `RuntimeError` says nothing about retrying."""
    if not words:
        cache.get("no-such-subscription", obj.key)
        return
    wrappers = {"retry": kubehook.TemporaryError, "permanent": kubehook.PermanentError}
    try:
        wrap(obj, words[:-1])
    except Exception as error:
        raise wrappers.get(words[-1], RuntimeError)("cannot look it up") from error


def scale(deployment: Target) -> None:
    pod_spec = {"containers": [{"name": "app", "image": "web:2"}]}
    cluster.strategic_merge_patch(deployment, {"spec": {"template": {"spec": pod_spec}}})
    subresources.scale(deployment, 3)
    cluster.merge_patch(deployment, {"spec": {"replicas": 4}}, subresource="scale")
    print(json.dumps({"replicas": subresources.get(deployment, "scale")["spec"]["replicas"]}))


def drain(pod: Key) -> None:
    tail = subresources.read_log(pod, container="app", tail_lines=10)
    print(json.dumps({"log": tail.text, "truncated": tail.truncated}))
    subresources.evict(pod)


def authorize(account: Key) -> None:
    """Gets two tokens for a ServiceAccount, asks what its name may do, and approves the CSR of that name."""
    token = subresources.token(account)
    created = subresources.create(Target("v1", "ServiceAccount", *account), "token", {"spec": {"audiences": ["tour"]}})
    question = {"user": account.name, "resourceAttributes": {"verb": "get", "resource": "pods"}}
    review = subresources.review(
        {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": question}
    )
    csr = Target("certificates.k8s.io/v1", "CertificateSigningRequest", None, account.name)
    approved = {
        "apiVersion": csr.api_version,
        "kind": csr.kind,
        "metadata": {"name": csr.name},
        "status": {"conditions": [{"type": "Approved", "status": "True"}]},
    }
    subresources.update(csr, "approval", approved)
    print(json.dumps({"hasToken": bool(token), "created": created["kind"], "allowed": review["status"]["allowed"]}))
