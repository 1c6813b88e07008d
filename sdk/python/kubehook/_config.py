"""What the administrator configures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._errors import PermanentError


class MissingConfigError(PermanentError, KeyError):
    """`config` lacks a key."""

    def __str__(self) -> str:
        return f"`config` in the settings has no `{self.args[0]}`"


class Config(Mapping[str, Any]):
    """`config` from the plugin's settings. A missing key is a permanent error: at startup, the plugin does not load."""

    _loaded: dict[str, Any] | None = None

    @property
    def _values(self) -> dict[str, Any]:
        if self._loaded is None:
            raise RuntimeError("there is no config yet when the plugin is built; read it in a handler")
        return self._loaded

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            raise MissingConfigError(key)
        return self._values[key]

    # Mapping's own raises and catches an exception for each missing key.
    def get(self, key: str, default: Any = None) -> Any:
        """The value of a key, or `default`."""
        return self._values.get(key, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


config = Config()


@dataclass(frozen=True)
class LiveConfigMap:
    """One of the settings' `configMaps`, as it is now."""

    namespace: str
    name: str
    data: dict[str, str] = field(repr=False)
    binary_data: dict[str, bytes] = field(repr=False)
