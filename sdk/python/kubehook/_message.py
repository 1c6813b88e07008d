"""What HTTP requests and responses have in common, in both directions."""

from typing import Any

from ._wire import Pairs, decode_foreign, encode, pairs, text


class Message:
    """Headers and a whole body."""

    def __init__(self, headers: list[tuple[str, str]], body: bytes, what: str) -> None:
        self.headers = headers
        self.body = body
        self._what = what

    def header(self, name: str) -> str | None:
        """The first value of a header, whatever the case of its name."""
        return next((value for own, value in self.headers if own.lower() == name.lower()), None)

    @property
    def text(self) -> str:
        """The body as UTF-8, with U+FFFD for what is not."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body, decoded. One that is not JSON raises `DecodeError`, which is retried."""
        return decode_foreign(self.body, self._what)


def compose(headers: Pairs, body: bytes | str | None, json: object) -> tuple[list[tuple[str, str]], list[int]]:
    """The headers and bytes to send, as leaks.py has the bindings take them.

    Text and JSON get a `content-type`, unless there is one.
    """
    fields = pairs(headers, "a header")
    if json is not None:
        if body is not None:
            raise TypeError("give `body` or `json`, not both")
        content, content_type = encode(json, "the body").encode(), "application/json"
    elif isinstance(body, str):
        content, content_type = text(body, "the body").encode(), "text/plain; charset=utf-8"
    elif isinstance(body, bytes | bytearray | memoryview | None):
        return fields, list(bytes(body or b""))
    else:
        raise TypeError(f"`body` must be bytes or a str, not {type(body).__name__}; to send JSON, use `json`")
    if all(name.lower() != "content-type" for name, _ in fields):
        fields.append(("content-type", content_type))
    return fields, list(content)
