"""The grants that a plugin cannot work without. Asking grants nothing: it loads only if its settings allow them."""

from collections.abc import Sequence
from typing import Any, Literal

from ._manifest import manifest
from ._names import subresource_name
from ._wire import text, texts

__all__ = ["folder", "http", "kubernetes"]


def kubernetes(
    api_version: str,
    kind: str,
    verbs: Sequence[Literal["get", "list", "watch", "create", "update", "patch", "delete", "mutate"]],
    *,
    status: bool = False,
    subresource: str | None = None,
    namespaces: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
) -> None:
    """These verbs on a kind, or on one `subresource` or the `status` alone.

    By default the administrator chooses the namespaces and names. `mutate` is for `on.mutate`.
    """
    rule: dict[str, Any] = {"apiVersion": api_version, "kind": kind, "verbs": texts(verbs, "`verbs`")}
    if (name := subresource_name(subresource, status)) is not None:
        rule["subresource"] = name
    if namespaces is not None:
        rule["namespaces"] = texts(namespaces, "`namespaces`")
    if names is not None:
        rule["names"] = texts(names, "`names`")
    _add("kubernetes", rule)


def http(origin: str) -> None:
    """This origin in `allow.http`, such as `https://api.example.com`."""
    _add("http", text(origin, "an origin"))


def folder(path: str, *, writable: bool = False) -> None:
    """A folder from `allow.files` at this path."""
    _add("files", {"path": text(path, "a path"), "writable": writable})


def _add(section: str, need: object) -> None:
    manifest.check_open()
    manifest.needs.setdefault(section, []).append(need)
