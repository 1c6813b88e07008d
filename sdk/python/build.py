"""Builds plugin.py, in the current folder, into the component that the one argument names.

`kubehook build` runs this with the Python of .kubehook/tools, and with the plugin's name in KUBEHOOK_PLUGIN_NAME.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import leaks

SDK = Path(__file__).parent
BINDINGS = SDK.parent / "bindings"
PACKAGES = SDK.parent / "packages"
WIT = SDK.parent / "wit/plugin.wit"

ENTRY = """\
import sys
sys.dont_write_bytecode = True
from kubehook._exports import Handlers, Hooks, Mutation
from kubehook._snapshot import prepare
prepare({name!r})
"""


def componentize_py(wit: Path, *arguments: str | Path) -> None:
    tool = Path(sys.executable).with_name("componentize-py")
    command = [tool, "--quiet", "--wit-path", wit, "--world", "plugin-with-mutation", *arguments]
    # Without VIRTUAL_ENV it looks for packages in whichever Python is on the PATH.
    environment = {**os.environ, "VIRTUAL_ENV": sys.prefix, "RUST_BACKTRACE": "0"}
    subprocess.run(command, env=environment, check=True, stderr=subprocess.PIPE, text=True, errors="replace")


def build(name: str, output: Path, scratch: Path) -> None:
    wit = scratch / WIT.name
    wit.write_text(leaks.free_outgoing_bytes(WIT.read_text(encoding="utf-8")), encoding="utf-8")
    # These are for editors and type checkers. The component gets bindings of its own.
    shutil.rmtree(BINDINGS, ignore_errors=True)
    componentize_py(wit, "bindings", BINDINGS)

    (scratch / "kubehook_entry.py").write_text(ENTRY.format(name=name), encoding="utf-8")
    PACKAGES.mkdir(exist_ok=True)
    # kubehook/_snapshot.py knows these folders by their position.
    folders = [f"--python-path={folder}" for folder in (scratch, SDK, Path.cwd(), PACKAGES)]
    componentize_py(wit, "componentize", *folders, "kubehook_entry", "--output", output)
    output.write_bytes(leaks.allocate_nothing_for_empties(output.read_bytes()))


def main() -> str | None:
    if not Path("plugin.py").is_file():
        return f"there is no plugin.py in {Path.cwd()}"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            build(os.environ["KUBEHOOK_PLUGIN_NAME"], Path(sys.argv[1]), Path(scratch))
        except subprocess.CalledProcessError as error:
            explanation = Path(scratch, "error.txt")
            return explanation.read_text(encoding="utf-8") if explanation.exists() else str(error.stderr)
        except leaks.PatchError as error:
            return (
                f"the plugin would leak memory until it traps, and that cannot be patched: {error}\n"
                "delete the project's .kubehook folder, and build again; if that does not help, build on Linux x86-64"
            )
    return None


if __name__ == "__main__":
    sys.exit(main())
