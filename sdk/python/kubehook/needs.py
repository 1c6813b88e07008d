"""The grants that a plugin cannot work without. Asking grants nothing: it loads only if its settings allow them."""

from collections.abc import Sequence
from typing import Any, Literal

from ._manifest import manifest
from ._wire import text, texts

__all__ = ["folder", "http", "kubernetes"]


def kubernetes(
    api_version: str,
    kind: str,
    verbs: Sequence[Literal["get", "list", "watch", "create", "update", "patch", "delete"]],
    *,
    status: bool = False,
    namespaces: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
) -> None:
    """These verbs on a kind, or if `status` on that subresource alone. By default the administrator chooses where."""
    rule: dict[str, Any] = {"apiVersion": api_version, "kind": kind, "verbs": texts(verbs, "`verbs`")}
    if status:
        rule["subresource"] = "status"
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
