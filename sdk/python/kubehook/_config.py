"""What the administrator configures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, TypeVar, cast

from ._errors import PermanentError
from ._manifest import manifest
from ._shape import convert

_Shape = TypeVar("_Shape")

_TOO_EARLY = "there is no config yet when the plugin is built; read it in a handler"


class MissingConfigError(PermanentError, KeyError):
    """`config` lacks a key."""

    def __str__(self) -> str:
        return f"`config` in the settings has no `{self.args[0]}`"


class Config(Mapping[str, Any]):
    """`config` from the plugin's settings, unchecked. Reading a key that it lacks is a permanent error."""

    _loaded: dict[str, Any] | None = None

    @property
    def _values(self) -> dict[str, Any]:
        if self._loaded is None:
            raise RuntimeError(_TOO_EARLY)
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


class _DeclaredConfig:
    """Forwards attribute reads to the dataclass instance, which exists only once the plugin has started."""

    _shape: type | None = None
    _instance: object = None

    def __getattr__(self, name: str) -> Any:
        if self._instance is None:
            raise RuntimeError(_TOO_EARLY)
        return getattr(self._instance, name)


_declared = _DeclaredConfig()


def declare_config(shape: type[_Shape]) -> _Shape:
    """Declares the keys of `config` as the fields of a dataclass. Handlers read them as attributes of the result.

    A field is a `str`, `int`, `float`, `bool`, `Literal`, `Any` or dataclass, or a `list`, `dict` or union of those.
    The plugin does not load with an unknown key, a missing key that has no default, a value of another type, or a
    `ValueError` from `__post_init__`.
    """
    manifest.check_open()
    if _declared._shape is not None:
        raise ValueError("a plugin has one config, so it calls `declare_config` once")
    if not (isinstance(shape, type) and is_dataclass(shape)):
        raise TypeError("`declare_config` takes a class that is decorated with `@dataclass`")
    _declared._shape = shape
    return cast(_Shape, _declared)


def load_config(values: dict[str, Any]) -> None:
    config._loaded = values
    if _declared._shape is not None:
        _declared._instance = convert(values, _declared._shape, "config")


@dataclass(frozen=True)
class LiveConfigMap:
    """One of the settings' `configMaps`, as it is now."""

    namespace: str
    name: str
    data: dict[str, str] = field(repr=False)
    binary_data: dict[str, bytes] = field(repr=False)
