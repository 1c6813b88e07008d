"""What the tour does at admission."""

import json
from dataclasses import asdict
from typing import Any

from kubehook import Event, Object, admission


def print_request() -> None:
    fields = None
    if request := admission.request():
        fields = asdict(request) | {"dryRun": request.dry_run}
    old = admission.old_object()
    print(json.dumps({"request": fields, "oldNote": old.annotation("note") if old else None}))


def protect(event: Event, obj: Object) -> None:
    """Refuses to delete a ConfigMap that has the label `protected`."""
    if obj.label("protected") is not None:
        event.report("protected", "it must stay")
    print_request()


def publish(event: Event, body: dict[str, Any]) -> None:
    """Moves the key `draft` of a ConfigMap's data to `text`, and labels the ConfigMap with who did that."""
    request = admission.request()
    if request and "draft" in body.get("data", {}):
        body["data"]["text"] = body["data"].pop("draft")
        body["metadata"].setdefault("labels", {})["example.com/by"] = request.user.username
