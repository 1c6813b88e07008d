"""Write kubehook plugins in Python: decorate handlers with `kubehook.on`, and run `kubehook build`.

A module's top level runs once, when the plugin is built. The host, and so `config`, is there only in handlers.
"""

from . import cache, cluster, http, metrics, needs, on, schedule, state, subscriptions
from ._config import LiveConfigMap, config
from ._errors import (
    ConflictError,
    Error,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    PartialObjectError,
    PermanentError,
    TemporaryError,
    ThrottledError,
    UnavailableError,
)
from ._event import Event
from ._inbound import Request, Response
from ._manifest import declare, watch
from ._names import Key, Target
from ._object import Object
from ._subscription import Index, Subscription

__all__ = [
    "ConflictError",
    "Error",
    "Event",
    "ForbiddenError",
    "Index",
    "InvalidError",
    "Key",
    "LiveConfigMap",
    "NotFoundError",
    "Object",
    "PartialObjectError",
    "PermanentError",
    "Request",
    "Response",
    "Subscription",
    "Target",
    "TemporaryError",
    "ThrottledError",
    "UnavailableError",
    "cache",
    "cluster",
    "config",
    "declare",
    "http",
    "metrics",
    "needs",
    "on",
    "schedule",
    "state",
    "subscriptions",
    "watch",
]
