#!/usr/bin/env python3
"""Writes the SDKs' index, the Go SDK's reference and the WIT as Markdown: `scripts/sdk_pages.py FOLDER`.

Run it from the repository's root. The other SDKs' tools write HTML, which scripts/doc puts in the site's `api/`.
"""

from __future__ import annotations

import re
import subprocess
import sys
import textwrap
from pathlib import Path

GO_SDK = Path("sdk/go")
WIT = Path("wit/plugin.wit")
INDEX = """\
# SDKs

Each reference is generated from the SDK's doc comments. The site's search covers Go and the WIT. Each of the other
references has a search of its own.

- Rust: [kubehook-sdk](../api/rust/kubehook_sdk/index.html), and
  [kubehook-workloads](../api/rust/kubehook_workloads/index.html) for Pods and Pod templates
- [Python](../api/python/kubehook.html)
- [JavaScript and TypeScript](../api/js/index.html)
- [Go](go/kubehook.md)
- [C](../api/c/index.html)
- [The WIT](wit.md), which is the contract under every SDK
"""
# Matches a declaration in the output of `go doc`, with its body, and then its indented doc comment.
GO_DECLARATION = re.compile(
    r"^(?P<code>(?:const|var|func|type) .*\n(?:\n*\t.*\n)*(?:\n*[)}].*\n)?)(?P<doc>(?:\n* {4}.*\n)*)", re.MULTILINE
)
GO_NAME = re.compile(r"(?:func|type) (?:\((?:\w+ )?\*?(?P<receiver>\w+)[^)]*\) )?(?P<name>\w+)")
GO_SECTION = re.compile(r"^(CONSTANTS|VARIABLES|FUNCTIONS|TYPES)\n", re.MULTILINE)
WIT_ITEM = re.compile(
    r"^(?P<doc>(?:///.*\n)+)(?P<code>(?:@.*\n)?(?P<name>(?:interface|world) \S+) \{\n(?s:.*?)^\}|package .*)",
    re.MULTILINE,
)


def go_prose(text: str) -> str:
    """Converts a doc comment as `go doc` prints it. Code blocks are indented, and lists are indented less."""
    converted = []
    for block in re.split(r"(?<=\n\n)(?=\S| {1,3}\S)", text):
        prose, separator, code = block.partition("\n\n    ")
        prose = re.sub(r"(`[^`]*`)|([*<_\[])", lambda match: match[1] or f"\\{match[2]}", prose)
        converted.append(re.sub(r"^# ", "## ", prose))
        if separator:
            converted.append(f"\n\n```go\n{textwrap.dedent('    ' + code).strip()}\n```\n\n")
    return "".join(converted)


def go_declaration(match: re.Match[str]) -> str:
    named = GO_NAME.match(match["code"])
    heading = f"### {'.'.join(filter(None, named.group('receiver', 'name')))}\n\n" if named else ""
    return f"{heading}```go\n{match['code']}```\n\n{go_prose(textwrap.dedent(match['doc']))}"


def go_page(package: Path, name: str) -> str:
    command = ["go", "doc", "-all", f"./{package.as_posix()}"]
    printed = subprocess.run(command, cwd=GO_SDK, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    clause, _, rest = printed.partition("\n\n")
    overview, *sections = GO_SECTION.split(rest)
    parts = [f"# Go: {name}", f"```go\n{clause}\n```", go_prose(overview)]
    for heading, declarations in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"## {heading.capitalize()}", GO_DECLARATION.sub(go_declaration, declarations)]
    return "\n\n".join(parts)


def write_go_pages(folder: Path) -> None:
    packages = {file.parent.relative_to(GO_SDK) for file in GO_SDK.rglob("*.go")}
    folder.mkdir(parents=True, exist_ok=True)
    for package in packages:
        if {"internal", "template"}.isdisjoint(package.parts):
            name = "-".join(package.parts) or "kubehook"
            (folder / f"{name}.md").write_text(go_page(package, name), encoding="utf-8")


def wit_page() -> str:
    parts = ["# The WIT"]
    for item in WIT_ITEM.finditer(WIT.read_text(encoding="utf-8")):
        if item["name"]:
            parts.append(f"## {item['name']}")
        parts += [re.sub(r"^/// ?", "", item["doc"], flags=re.MULTILINE), f"```wit\n{item['code']}\n```"]
    return "\n\n".join(parts) + "\n"


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print("usage: scripts/sdk_pages.py FOLDER", file=sys.stderr)
        return 2
    folder = Path(arguments[0])
    write_go_pages(folder / "go")
    (folder / "wit.md").write_text(wit_page(), encoding="utf-8")
    (folder / "sdks.md").write_text(INDEX, encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
