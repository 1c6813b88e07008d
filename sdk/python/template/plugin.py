"""Fails each Deployment that lacks a label."""

import kubehook

kubehook.declare(policy=True)


@kubehook.on.change("apps/v1", "Deployment")
def require_label(event: kubehook.Event, deployment: kubehook.Object) -> None:
    label = kubehook.config.get("label", "owner")
    if deployment.label(label) is None:
        event.report("owner-label", f"no `{label}` label")
