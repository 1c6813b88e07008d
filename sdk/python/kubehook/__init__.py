"""Write kubehook plugins in Python: decorate handlers with `kubehook.on`, and run `kubehook build`.

A module's top level runs once, when the plugin is built. The host, and so `config`, is there only in handlers.
"""

from . import (
    admission,
    cache,
    cluster,
    coverage,
    http,
    metrics,
    needs,
    on,
    schedule,
    state,
    subresources,
    subscriptions,
)
from ._config import LiveConfigMap, config, declare_config
from ._errors import (
    ConflictError,
    DecodeError,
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
from ._notations import parse_quantity, selector_text
from ._object import Object
from ._subscription import Index, Owned, Subscription

__all__ = [
    "ConflictError",
    "DecodeError",
    "Error",
    "Event",
    "ForbiddenError",
    "Index",
    "InvalidError",
    "Key",
    "LiveConfigMap",
    "NotFoundError",
    "Object",
    "Owned",
    "PartialObjectError",
    "PermanentError",
    "Request",
    "Response",
    "Subscription",
    "Target",
    "TemporaryError",
    "ThrottledError",
    "UnavailableError",
    "admission",
    "cache",
    "cluster",
    "config",
    "coverage",
    "declare",
    "declare_config",
    "http",
    "metrics",
    "needs",
    "on",
    "parse_quantity",
    "schedule",
    "selector_text",
    "state",
    "subresources",
    "subscriptions",
    "watch",
]
