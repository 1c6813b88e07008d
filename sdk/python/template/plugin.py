"""Fails each Deployment that lacks a label."""

from dataclasses import dataclass

import kubehook


@dataclass
class Config:
    label: str = "owner"


config = kubehook.declare_config(Config)
kubehook.declare(policy=True)


@kubehook.on.change("apps/v1", "Deployment")
def require_label(event: kubehook.Event, deployment: kubehook.Object) -> None:
    if deployment.label(config.label) is None:
        event.report("owner-label", f"no `{config.label}` label")
