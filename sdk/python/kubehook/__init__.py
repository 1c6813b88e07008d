"""Write kubehook plugins in Python: decorate handlers with `kubehook.on`, and run `kubehook build`.

```python
import kubehook

kubehook.declare(policy=True)


@kubehook.on.change("apps/v1", "Deployment")
def require_owner(event: kubehook.Event, deployment: kubehook.Object) -> None:
    if deployment.label("owner") is None:
        event.report("owner-label", "no `owner` label")
```

A module's top level runs once, when the plugin is built. The host, and so `config`, is there only in handlers.

## Where to look

- `kubehook.on` has the decorators, and `watch` declares a subscription that several of them share.
- `declare` describes the plugin, `declare_config` its config, and `kubehook.needs` the grants that it needs.
- `Object` reads a Kubernetes object. `Event` says why the handler was called, and reports findings.
- `kubehook.cache` reads the informers' caches. `kubehook.cluster` and `kubehook.subresources` call the API server.
- `kubehook.admission` describes a webhook request.
- `kubehook.schedule` has timers, resyncs and retry delays. `kubehook.subscriptions` opens watches at run time, and
  `kubehook.coverage` says what the plugin can see.
- `kubehook.state` keeps values across reloads, and `kubehook.metrics` has counters and gauges.
- `kubehook.http` sends HTTP requests. `open` and `pathlib` work in the folders of `allow.files`.
- `print` writes to the host's stdout, and `logging` to the host's log.

## How a call ends

The host retries a call that raises an exception, unless that is a `PermanentError` or another `Error` whose
`permanent` is true. Along a chain of `raise … from`, the outermost `Error` decides. So any exception can be wrapped in
a `TemporaryError` or a `PermanentError`. An `Error` is logged with its line, and any other with its traceback.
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
