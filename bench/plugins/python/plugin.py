"""Checks every container's image, and prints its tally after each `every` events."""

from dataclasses import dataclass

import kubehook


@dataclass
class Config:
    every: int


config = kubehook.declare_config(Config)
events = 0
denied = 0


@kubehook.on.change("v1", "Pod")
def check_images(_event: kubehook.Event, pod: kubehook.Object) -> None:
    global events, denied
    denied += sum(not image.startswith("registry.example.com/") for image in pod.field("/spec/containers/*/image", []))
    events += 1
    if events % config.every == 0:
        print(events, denied)
