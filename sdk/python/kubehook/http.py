"""A blocking client for the origins in `allow.http`. It follows no redirect.

An error names a URL's origin alone, since the path or query may be a secret.
"""

from componentize_py_types import Err
from wit_world.imports import outbound

from ._errors import Error
from ._message import Message, compose
from ._wire import Duration, Pairs, milliseconds, payload, text

__all__ = ["RequestError", "Response", "StatusError", "get", "post", "request"]


class RequestError(Error):
    """No response came. It is permanent, except for `timeout` and `unavailable`, where the request may have arrived."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        """`invalid`, `forbidden`, `timeout` or `unavailable`."""
        self.permanent = reason in ("invalid", "forbidden")


class StatusError(Error):
    """The status was not 2xx. It is permanent, except for 408, 429 and 5xx."""

    def __init__(self, origin: str, status: int) -> None:
        super().__init__(f"{origin} answered {status}")
        self.status = status
        self.permanent = status not in (408, 429) and status < 500


class Response(Message):
    """A whole response. In a dry run it is an empty 200."""

    def __init__(self, reply: outbound.Reply) -> None:
        super().__init__(reply.headers, reply.body, f"the answer of {reply.origin}")
        self.status = reply.status
        self.origin = reply.origin
        """The scheme, host and port that answered. Unlike the URL, it is safe to log."""

    def raise_for_status(self) -> "Response":
        """Raises `StatusError` for any status but 2xx, and otherwise returns this response."""
        if not 200 <= self.status < 300:
            raise StatusError(self.origin, self.status)
        return self


def request(
    method: str,
    url: str,
    *,
    headers: Pairs = (),
    body: bytes | str | None = None,
    json: object = None,
    timeout: Duration | None = None,
) -> Response:
    """Sends a request, and waits for its response, whatever the status.

    `timeout` can only shorten `http.timeout` of the settings. Space around the URL is ignored, since a value from a
    Secret often ends in a newline.
    """
    fields, content = compose(headers, body, json)
    limit = None if timeout is None else milliseconds(timeout)
    try:
        return Response(outbound.send(text(method, "a method"), text(url, "a URL").strip(), fields, content, limit))
    except Err as refusal:
        problem = payload(refusal)
        raise RequestError(problem.reason, problem.message) from None


def get(url: str, *, headers: Pairs = (), timeout: Duration | None = None) -> Response:
    """A `request` with the method `GET`."""
    return request("GET", url, headers=headers, timeout=timeout)


def post(
    url: str,
    *,
    headers: Pairs = (),
    body: bytes | str | None = None,
    json: object = None,
    timeout: Duration | None = None,
) -> Response:
    """A `request` with the method `POST`."""
    return request("POST", url, headers=headers, body=body, json=json, timeout=timeout)
