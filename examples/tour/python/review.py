"""What the tour does at admission."""

import json
import logging
from typing import Any

from kubehook import Event, Object, admission

log = logging.getLogger(__name__)


def log_request() -> None:
    request = admission.request()
    if request is None:
        log.info("no request")
        return
    old = admission.old_object()
    old_note = old.annotation("note") if old else None
    line = [request.operation, request.dry_run, request.user.username, request.user.groups, old_note]
    log.info(json.dumps(line, separators=(",", ":")))


def protect(event: Event, obj: Object) -> None:
    """Refuses to delete a ConfigMap that has the label `protected`."""
    if obj.label("protected") is not None:
        event.report("protected", "it must stay")
    log_request()


def publish(event: Event, body: dict[str, Any]) -> None:
    """Moves the key `draft` of a ConfigMap's data to `text`, and labels the ConfigMap with who did that."""
    request = admission.request()
    if request and "draft" in body.get("data", {}):
        body["data"]["text"] = body["data"].pop("draft")
        body["metadata"].setdefault("labels", {})["example.com/by"] = request.user.username
