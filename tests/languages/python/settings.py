"""A declared config, with a field of each sort."""

from dataclasses import dataclass, field
from typing import Literal

import kubehook


@dataclass
class Server:
    url: str
    port: int = 443

    def __post_init__(self) -> None:
        if self.port <= 0:
            raise ValueError("a port is positive")


@dataclass
class Config:
    mode: Literal["warn", "fail"] = "warn"
    ratio: float = 0.5
    servers: list[Server] = field(default_factory=list)
    labels: dict[str, str] | None = None


config = kubehook.declare_config(Config)
