"""An exception, as the host is told of it."""

import os
import traceback

from wit_world.exports.handlers import Failure, Failure_Permanent, Failure_Retry

from ._errors import Error
from ._wire import readable

_PLUMBING = (os.path.dirname(__file__) + "/", "/world/", "<frozen importlib.")
# The host cuts a message at 16 KiB, and a long cause must leave room for the frames.
_CAUSE_LENGTH = 2000


def failure(error: BaseException) -> Failure:
    message = readable(_brief(error) if isinstance(error, Error) and error.__cause__ is None else _full(error))
    return Failure_Permanent(message) if _is_permanent(error) else Failure_Retry(message)


def trace(error: BaseException) -> traceback.TracebackException:
    """Its traceback, without the frames that led to the plugin's code or that came after it in the SDK."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(_PLUMBING)]
    return summary


def _brief(error: Error) -> str:
    """A failure that was foreseen needs only its message and its place."""
    summary = trace(error)
    place = "".join(f" ({frame.filename}:{frame.lineno})" for frame in summary.stack[-1:])
    return f"{str(summary) or type(error).__name__}{place}"


def _full(error: BaseException) -> str:
    summary = trace(error)
    cause = f"{type(error).__name__}: {summary}".removesuffix(": ")
    return f"{cause[:_CAUSE_LENGTH]}\n{''.join(summary.format())}".rstrip()


def _is_permanent(error: BaseException) -> bool:
    """The outermost of kubehook's exceptions decides, along the chain of `raise … from`."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        if isinstance(link, Error):
            return link.permanent
        chain.append(link)
        link = link.__cause__
    return False
