#!/usr/bin/env python3
"""Installs the pinned tools of the tests, the linters and the benchmark: `scripts/tools.py NAME...`.

Each tool has the folder `.tools/NAME`, and links to its programs in `.tools/bin`. Nothing else is linked there, so
that folder can lead the PATH without hiding a compiler or a library tool of the system.

A tool's receipt is written last and records its pins. An install that was interrupted, or whose pins have changed,
starts again from an empty folder. A tool with a matching receipt needs no network.
"""

from __future__ import annotations

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
ROOT = REPOSITORY / ".tools"
BIN = ROOT / "bin"
PIP_INSTALL = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check")


class InstallError(Exception):
    """An install failed. The message has the cause and the way out."""


class Source(ABC):
    """Where a tool comes from."""

    # The tools that must be installed first.
    needs: tuple[str, ...] = ()
    # The subfolder that holds the installed programs.
    bin_folder = "bin"

    @abstractmethod
    def pins(self) -> str:
        """Returns text that changes whenever the tool must be installed again."""

    @abstractmethod
    def install(self, folder: Path) -> None:
        """Installs the tool into an empty folder."""


class Rattler(Source):
    """The library from PyPI that installs conda-forge packages. It alone runs on the system's Python."""

    def __init__(self, requirement: str) -> None:
        self.requirement = requirement

    def pins(self) -> str:
        return self.requirement

    def install(self, folder: Path) -> None:
        python = Path(sys.executable)
        if not find_spec("pip"):
            if not find_spec("ensurepip"):
                raise InstallError(
                    f"{python} has neither pip nor ensurepip\n"
                    "install your system's pip or venv package, often called python3-pip or python3-venv"
                )
            run(python, "-m", "venv", folder / "venv")
            python = folder / "venv/bin/python"
        # pip warns about root and about other packages' conflicts, and neither applies to a private folder.
        options = ("--only-binary=:all:", "--no-user", "--no-warn-conflicts", "--target", folder / "lib")
        environment = {"PIP_ROOT_USER_ACTION": "ignore", "PIP_REQUIRE_VIRTUALENV": "false"}
        run(python, *PIP_INSTALL, *options, self.requirement, registry="PyPI", environment=environment)


class CondaForge(Source):
    """Prebuilt packages from conda-forge."""

    needs = ("rattler",)

    def __init__(self, *specs: str) -> None:
        self.specs = specs

    def pins(self) -> str:
        return " ".join(self.specs)

    def install(self, folder: Path) -> None:
        sys.path.insert(0, str(ROOT / "rattler/lib"))
        try:
            asyncio.run(self.solve_and_install(folder))
        except ImportError as error:
            raise InstallError(f"{error}\ndelete {ROOT / 'rattler'}, and try again") from error
        except Exception as error:  # rattler's errors have no common base class.
            raise InstallError(
                f"{str(error).strip()}\n"
                f"check that conda-forge can be reached and has {self.pins()} for this platform, and try again"
            ) from error

    async def solve_and_install(self, folder: Path) -> None:
        import rattler

        gateway = rattler.Gateway(cache_dir=ROOT / "cache/repodata")
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], self.specs, gateway=gateway, virtual_packages=system)
        await rattler.install(records, folder, cache_dir=ROOT / "cache/packages", show_progress=False)


class Venv(Source):
    """A Python environment with the packages of a requirements file."""

    needs = ("python",)

    def __init__(self, requirements: str) -> None:
        self.requirements = REPOSITORY / requirements

    def pins(self) -> str:
        return f"{TOOLS['python'].source.pins()}\n{self.requirements.read_text()}"

    def install(self, folder: Path) -> None:
        run(ROOT / "python/bin/python3", "-m", "venv", folder)
        run(folder / "bin/python", *PIP_INSTALL, "--requirement", self.requirements, registry="PyPI")


class Npm(Source):
    """Packages from npm."""

    needs = ("node",)
    bin_folder = "node_modules/.bin"

    def __init__(self, *packages: str) -> None:
        self.packages = packages

    def pins(self) -> str:
        return " ".join(self.packages)

    def install(self, folder: Path) -> None:
        options = ("--save-exact", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
        run(BIN / "npm", "install", "--prefix", folder, *options, *self.packages, registry="npm")


class GoModule(Source):
    """The commands of a Go module in this repository, whose go.sum pins their dependencies."""

    needs = ("go",)

    def __init__(self, module: str) -> None:
        self.module = REPOSITORY / module

    def pins(self) -> str:
        files = [self.module / "go.mod", self.module / "go.sum", *sorted(self.module.rglob("*.go"))]
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def install(self, folder: Path) -> None:
        build = (BIN / "go", "build", "-C", self.module, "-buildvcs=false", "-o", f"{folder}/bin/", "./...")
        # An empty variable gives Go's default, so the user's other Go or cross-compilation target does not apply.
        environment = {"GOROOT": "", "GOOS": "", "GOARCH": "", "GOWORK": "off"}
        run(*build, registry="the Go module proxy", environment=environment)


@dataclass
class Tool:
    """A source, and those of its programs that `.tools/bin` links to."""

    source: Source
    programs: tuple[str, ...] = ()


TOOLS = {
    "rattler": Tool(Rattler("py-rattler==0.28.0")),
    # Toolchains. This build of Go has cgo off, so it brings no C compiler and needs none.
    "go": Tool(CondaForge("go-nocgo==1.26.3"), ("go", "gofmt")),
    "node": Tool(CondaForge("nodejs==20.20.2"), ("node", "npm", "npx")),
    "python": Tool(CondaForge("python==3.11.17"), ("python3",)),
    # Tests.
    "kubernetes": Tool(
        CondaForge("kubernetes-server==1.34.3", "kubernetes-client==1.34.3", "etcd==3.4.16"),
        ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl"),
    ),
    "helm": Tool(CondaForge("kubernetes-helm==4.2.0"), ("helm",)),
    "crane": Tool(CondaForge("crane==0.21.6", "ca-certificates"), ("crane",)),
    "go-commands": Tool(GoModule("tests/tools"), ("promcheck", "promlint", "registry")),
    "cloudevents": Tool(Venv("tests/e2e/cloudevents/requirements.txt"), ("mypy", "ruff")),
    # Linters.
    "clang": Tool(CondaForge("clang-tools==21.1.8"), ("clang-format", "clang-tidy")),
    "js-lint": Tool(Npm("@biomejs/biome@2.6.11", "typescript@7.0.2", "@types/node@20.19.9"), ("biome", "tsc")),
    "shellcheck": Tool(CondaForge("shellcheck==0.11.0"), ("shellcheck",)),
    "staticcheck": Tool(CondaForge("staticcheck==2026.1"), ("staticcheck",)),
    # The documentation site. TypeDoc needs TypeScript's JavaScript API, so it has an older TypeScript than the linter.
    "site": Tool(CondaForge("mdbook==0.5.2", "doxygen==1.18.0", "lychee==0.23.0"), ("mdbook", "doxygen", "lychee")),
    "pdoc": Tool(Venv("docs/site/requirements.txt"), ("pdoc",)),
    "typedoc": Tool(Npm("typedoc@0.28.20", "typescript@6.0.3"), ("typedoc",)),
    # The benchmark's peers.
    "kopf": Tool(Venv("bench/kopf/requirements.txt"), ("kopf",)),
    # Kopf loads the Kubernetes client if it is installed, which would add to the memory of the other Kopf peer.
    "kopf-operator": Tool(Venv("bench/operator/kopf/requirements.txt")),
    "kyverno": Tool(CondaForge("kyverno-cli==1.17.1"), ("kyverno",)),
    "opa": Tool(CondaForge("opa==1.17.0"), ("opa",)),
}


def run(*command: str | Path, registry: str | None = None, environment: dict[str, str] | None = None) -> None:
    """Runs a command, and shows its output only if it fails. `registry` names what it downloads from."""
    variables = {**os.environ, "PATH": os.pathsep.join([str(BIN), *os.get_exec_path()]), **(environment or {})}
    ended = subprocess.run(
        command,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if ended.returncode != 0:
        advice = f"check that {registry} can be reached" if registry else "fix that error"
        raise InstallError(f"`{' '.join(map(str, command))}` failed:\n{ended.stdout.strip()}\n{advice}, and try again")


def link(program: Path) -> None:
    """Links to a program from `.tools/bin`."""
    path = BIN / program.name
    if not path.is_symlink() or os.readlink(path) != str(program):
        path.unlink(missing_ok=True)
        path.symlink_to(program)


def install(name: str) -> None:
    """Installs one tool unless it is up to date. Concurrent runs take turns."""
    tool, folder = TOOLS[name], ROOT / name
    programs = [folder / tool.source.bin_folder / program for program in tool.programs]
    receipt = folder / ".installed"
    # Installed files contain their own path, so a checkout that has moved needs a new install.
    expected = f"{folder}\n{tool.source.pins()}\n".encode()

    BIN.mkdir(parents=True, exist_ok=True)
    with (ROOT / f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (receipt.exists() and receipt.read_bytes() == expected and all(map(Path.exists, programs))):
            print(f"Installing {name} into .tools/{name}", file=sys.stderr)
            receipt.unlink(missing_ok=True)
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            tool.source.install(folder)
            missing = [program.name for program in programs if not program.exists()]
            if missing:
                raise InstallError(f"its packages have no {', '.join(missing)}\nfix its entry in scripts/tools.py")
            receipt.write_bytes(expected)
        for program in programs:
            link(program)


def with_dependencies(names: list[str]) -> list[str]:
    """Returns the tools and all that they need, each once and after its dependencies."""
    ordered: list[str] = []
    for name in names:
        ordered += [*with_dependencies(list(TOOLS[name].source.needs)), name]
    return list(dict.fromkeys(ordered))


def main(names: list[str]) -> int:
    """Installs the named tools, and returns the exit code."""
    if sys.version_info < (3, 10):  # noqa: UP036
        found = f"{sys.executable} is Python {sys.version.split()[0]}"
        print(f"error: {found}\n  to install the tools, put python3 3.10 or later on the PATH", file=sys.stderr)
        return 2
    if not names or not set(names) <= set(TOOLS):
        print(f"usage: scripts/tools.py NAME...\nthe names are {', '.join(TOOLS)}", file=sys.stderr)
        return 2
    for name in with_dependencies(names):
        try:
            install(name)
        except (InstallError, OSError) as error:
            print(f"error: cannot install {name}: {error}".replace("\n", "\n  "), file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print(f"Interrupted. The next run installs {name} again.", file=sys.stderr)
            return 130
    return 0


if __name__ == "__main__":
    code = main(sys.argv[1:])
    sys.stderr.flush()
    # rattler's threads can abort the interpreter while it shuts down, so this exits without the shutdown.
    os._exit(code)
