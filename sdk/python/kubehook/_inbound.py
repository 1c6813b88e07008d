"""HTTP requests that the host takes for this plugin, at `POST /plugins/NAME`, and the answers to them."""

from wit_world.exports import hooks

from ._errors import InvalidError
from ._message import Message, compose
from ._wire import Pairs


class Request(Message):
    """A `POST` whose bearer token and size the host has checked. Its headers lack `authorization`."""

    def __init__(self, query: str, headers: list[tuple[str, str]], body: bytes) -> None:
        super().__init__(headers, body, "the request's body")
        self.query = query
        """What follows the `?`, still percent-encoded."""


class Response:
    """The answer to a `Request`."""

    __slots__ = ("_wire",)

    def __init__(
        self, status: int = 200, *, headers: Pairs = (), body: bytes | str | None = None, json: object = None
    ) -> None:
        if not isinstance(status, int) or not 200 <= status <= 599:
            raise InvalidError("a response's status must be an int from 200 to 599")
        self._wire = hooks.Response(status, *compose(headers, body, json))
