"""What takes the place of a handle once its call has ended, since using the handle itself would trap."""

from typing import Any, NoReturn


class _Expired:
    def __getattr__(self, name: str) -> NoReturn:
        raise ReferenceError(
            "an Object or Event was used after the call that it came from; keep a copy, such as its key or to_dict()"
        )


EXPIRED: Any = _Expired()
