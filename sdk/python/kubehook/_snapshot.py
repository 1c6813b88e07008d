"""Imports the plugin inside the sandbox, at build time. The module is a snapshot of what that leaves in memory."""

import gc
import glob
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TextIO

import componentize_py_runtime

from . import _seeds, _sources
from ._failure import trace
from ._logging import HostHandler
from ._manifest import manifest
from ._wire import readable

# componentize-py mounts the folders that build.py gives it by their position.
_SCRATCH, _PROJECT, _PACKAGES = "/0", "/2", "/3"
_STANDARD_LIBRARY = "/python"

# These need a screen, a terminal or other processes.
_UNUSABLE = ("_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle", "turtledemo", "venv")


def prepare(name: str) -> None:
    sys.path[:] = [_STANDARD_LIBRARY, _PROJECT, _PACKAGES, "/world", "/bundled"]
    _sources.keep(_STANDARD_LIBRARY, shown_as="<python>/", without=_UNUSABLE)
    _sources.keep(_PROJECT, shown_as="", without=["dist"])
    _sources.keep(_PACKAGES, shown_as=".kubehook/packages/")
    _sources.install()

    # As they come, these make a call to the host for each piece of a line.
    sys.stdout, sys.stderr = _line_buffered(1), _line_buffered(2)
    # The host decides which levels are shown.
    logging.basicConfig(level=logging.DEBUG, format="%(message)s", handlers=[HostHandler()])

    try:
        with _without_host(), _seeds.noted():
            importlib.import_module("plugin")
        manifest.seal(name)
    except BaseException as error:
        with open(f"{_SCRATCH}/error.txt", "w", encoding="utf-8") as report:
            report.write(readable(_explain(error)))
        raise

    sys.stdout.flush()
    sys.stderr.flush()
    # A collection then leaves the snapshot's objects alone, so instances go on sharing those pages.
    gc.collect()
    gc.freeze()


def _line_buffered(descriptor: int) -> TextIO:
    return open(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)


@contextmanager
def _without_host() -> Iterator[None]:
    """A call to the host would trap the build, and not say where it came from."""

    def refuse(*_: object) -> NoReturn:
        raise RuntimeError("a module's top level runs when the plugin is built, with no host; move this to a handler")

    runtime: Any = componentize_py_runtime
    call_import, runtime.call_import = runtime.call_import, refuse
    try:
        yield
    finally:
        runtime.call_import = call_import


def _explain(error: BaseException) -> str:
    summary = trace(error)
    frames = [frame for frame in summary.stack if not frame.filename.startswith("<python>/")]
    places = [f"  {frame.filename}:{frame.lineno}: {frame.line}\n" for frame in frames]
    if isinstance(error, SyntaxError):
        places.append(f"  {error.filename}:{error.lineno}: {(error.text or '').strip()}\n")
    message = error.msg if isinstance(error, SyntaxError) else summary
    return f"{type(error).__name__}: {message}\n{''.join(places)}{_advice(error)}".rstrip()


def _advice(error: BaseException) -> str:
    if not isinstance(error, ImportError) or error.name is None:
        return ""
    package = error.name.partition(".")[0]
    if package in sys.stdlib_module_names:
        return f"Python for WebAssembly has no `{error.name}`." if isinstance(error, ModuleNotFoundError) else ""
    if glob.glob(f"{_PACKAGES}/{package}.*so") or glob.glob(f"{_PACKAGES}/{package}/**/*.so", recursive=True):
        return f"`{package}` has native code, which cannot run in a plugin. Use a package in pure Python."
    if package not in sys.modules and not os.path.exists(f"{_PROJECT}/{package}.py"):
        return "If it is a dependency, add it to requirements.txt."
    return ""
