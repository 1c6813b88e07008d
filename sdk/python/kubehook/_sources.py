"""Imports from memory.

A plugin is a snapshot of the interpreter, and runs with none of the files that it was built from. Their compressed
sources are kept, so that a module can still be imported in a handler, and a traceback can show its lines.
"""

import os
import sys
import zlib
from collections.abc import Collection, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType
from typing import Any, NoReturn

_sources: dict[str, bytes] = {}
_folders: set[str] = set()
_shown_as: dict[str, str] = {}


def keep(root: str, *, shown_as: str, without: Collection[str] = ()) -> None:
    """Keeps the modules below `root`, but for some top-level names. Tracebacks have `shown_as` in place of it."""
    _shown_as[root + "/"] = shown_as
    for folder, children, files in os.walk(root):
        if "pyvenv.cfg" in files:
            children.clear()
            continue
        skipped = without if folder == root else ()
        children[:] = [name for name in children if name.isidentifier() and name not in skipped]
        for name in files:
            if name.endswith(".py") and name.removesuffix(".py") not in skipped:
                with open(f"{folder}/{name}", "rb") as source:
                    _sources[f"{folder}/{name}"] = zlib.compress(source.read())
        _folders.add(folder)


def install() -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        stems = [f"{folder}/{name.rpartition('.')[2]}" for folder in (sys.path if path is None else path)]
        for stem in stems:
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if file in _sources:
                    return spec_from_file_location(name, file, loader=_Loader(name, file))
        if portions := [stem for stem in stems if stem in _folders]:
            namespace = ModuleSpec(name, None, is_package=True)
            namespace.submodule_search_locations = portions
            return namespace
        return None


class _Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return zlib.decompress(_sources[path]) if path in _sources else super().get_data(path)

    def path_stats(self, path: str) -> NoReturn:
        raise OSError("there is no cached bytecode")

    def source_to_code(self, data: Any, path: Any, **_: Any) -> CodeType:  # type: ignore[override]
        root = next(root for root in _shown_as if path.startswith(root))
        code: CodeType = compile(data, _shown_as[root] + path.removeprefix(root), "exec", dont_inherit=True)
        return code
