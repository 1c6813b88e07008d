#!/usr/bin/env python3
"""Writes the reference of commands, settings and test files as Markdown, from what a kubehook binary prints.

`make doc` runs it. To change the text, edit the command's help or the doc comments of the schema's types.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

TYPE_NAMES = {"object": "map", "array": "list"}


def output_of(binary: Path, *arguments: str) -> str:
    # The help shows the values of KUBEHOOK_* variables, and wraps at COLUMNS.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KUBEHOOK_")}
    environment |= {"COLUMNS": "100", "NO_COLOR": "1"}
    command = [str(binary.absolute()), *arguments]
    try:
        result = subprocess.run(command, check=False, env=environment, capture_output=True, encoding="utf-8")
    except OSError as error:
        sys.exit(f"cannot run {binary}: {error.strerror}")
    if result.returncode != 0:
        sys.exit(f"`{' '.join(command)}` exited with {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def subcommands(help_text: str) -> list[str]:
    listing = help_text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    return [name for name in re.findall(r"^  (\S+)", listing, re.MULTILINE) if name != "help"]


def command_sections(binary: Path, words: list[str]) -> list[str]:
    """Returns the section of one command, followed by those of its subcommands."""
    help_text = "\n".join(line.rstrip() for line in output_of(binary, *words, "--help").splitlines())
    level = "###" if len(words) > 1 else "##"
    sections = [f"{level} {' '.join(['kubehook', *words])}\n\n```text\n{help_text}\n```"]
    for name in subcommands(help_text):
        sections += command_sections(binary, [*words, name])
    return sections


def paragraphs(description: str) -> list[str]:
    """Returns a description's paragraphs, each on one line, with Markdown's marks escaped outside of code."""
    parts = re.split(r"(`[^`]*`)", description)
    parts[::2] = [re.sub(r"([*\[\]])", r"\\\1", text).replace("<", "&lt;") for text in parts[::2]]
    return [" ".join(paragraph.split()) for paragraph in "".join(parts).split("\n\n") if paragraph.strip()]


def code(value: Any) -> str:
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def alternatives(schema: Schema) -> list[Schema]:
    return [*schema.get("allOf", []), *schema.get("anyOf", []), *schema.get("oneOf", [])]


def fixed_values(schema: Schema) -> list[Any]:
    """Returns the values of a type that has only fixed ones, and nothing for any other type."""
    if "const" in schema:
        return [schema["const"]]
    variants = [fixed_values(variant) for variant in schema.get("oneOf", [])]
    return schema.get("enum") or [value for values in variants if all(variants) for value in values]


def is_text_pattern(schema: Schema) -> bool:
    """Whether the schema is of a test's expected text, which is a string or `{$contains: text}`."""
    return list(schema.get("properties", {})) == ["$contains"]


def has_section(schema: Schema) -> bool:
    """Whether a type has keys to describe: its own, or one for each of its variants."""
    has_keys = "properties" in schema and not is_text_pattern(schema)
    return has_keys or any("properties" in variant for variant in schema.get("oneOf", []))


class SchemaPage:
    """The Markdown for one JSON Schema. A type with keys gets one section, named after the first key that holds it."""

    def __init__(self, root: Schema, other_pages: dict[str, str]) -> None:
        self.definitions: dict[str, Schema] = root["definitions"]
        # Links for the definitions that another page describes.
        self.other_pages = other_pages
        self.sections: list[tuple[str, Schema]] = [("", root)]
        self.open_references: list[str] = []

    def render(self) -> list[str]:
        blocks: list[str] = []
        index = 0
        while index < len(self.sections):
            known = len(self.sections)
            blocks += self.section(*self.sections[index])
            # The sections of a type's keys directly follow the type's own.
            found = self.sections[known:]
            del self.sections[known:]
            index += 1
            self.sections[index:index] = found
        return blocks

    def section(self, path: str, schema: Schema) -> list[str]:
        blocks = [f"## {path or 'Top-level keys'}", *paragraphs(schema.get("description", ""))]
        required = schema.get("required", [])
        for name, key in sorted(schema.get("properties", {}).items(), key=lambda entry: entry[0] not in required):
            blocks.append(self.key(path, name, key, is_required=name in required))
        if "oneOf" in schema:
            blocks.append("Write one of these:")
        for variant in schema.get("oneOf", []):
            if "const" in variant:
                blocks.append(list_item(f"**{code(variant['const'])}**", paragraphs(variant.get("description", ""))))
            for name, key in variant.get("properties", {}).items():
                described = {"description": variant.get("description", "")} | key
                blocks.append(self.key(path, name, described, is_required=False))
        return blocks

    def key(self, parent: str, name: str, schema: Schema, *, is_required: bool) -> str:
        facts = [self.type_of(schema, f"{parent}.{name}".lstrip("."))]
        if is_required:
            facts.append("required")
        elif schema.get("default") not in (None, "", [], {}):
            facts.append(f"default {code(schema['default'])}")
        text = paragraphs(schema.get("description", ""))
        values = "\n    ".join(self.described_values(schema))
        return list_item(f"**`{name}`** ({'; '.join(facts)})", [*text, values] if values else text)

    def resolve(self, schema: Schema) -> Schema:
        return self.definitions[schema["$ref"].split("/")[-1]] if "$ref" in schema else schema

    def type_of(self, schema: Schema, path: str) -> str:
        """Returns a type in words. A type with keys is a link to its section, which is added if it is new."""
        if "$ref" in schema:
            return self.type_of_reference(schema, path)
        if has_section(schema):
            return self.link(schema, path)
        if is_text_pattern(schema):
            return "string or `{$contains: text}`"
        if values := fixed_values(schema):
            return either([code(value) for value in values if value is not None])
        if alternatives(schema):
            return either([self.type_of(alternative, path) for alternative in alternatives(schema)])
        types = schema.get("type", "any value")
        names = [types] if isinstance(types, str) else types
        return either([self.plain_type(name, schema, path) for name in names if name != "null"])

    def type_of_reference(self, schema: Schema, path: str) -> str:
        name = schema["$ref"].split("/")[-1]
        if name in self.other_pages:
            return self.other_pages[name]
        if name in self.open_references:
            return "these"
        self.open_references.append(name)
        text = self.type_of(self.resolve(schema), path)
        self.open_references.pop()
        return text

    def plain_type(self, name: str, schema: Schema, path: str) -> str:
        element = schema.get("items" if name == "array" else "additionalProperties")
        if name in TYPE_NAMES and isinstance(element, dict):
            return f"{TYPE_NAMES[name]} of {self.type_of(element, path)}"
        return TYPE_NAMES.get(name, name)

    def link(self, schema: Schema, path: str) -> str:
        title = next((title for title, known in self.sections if known is schema), None)
        if title is None:
            title = path
            self.sections.append((title, schema))
        return f"[{title}](#{title.replace('.', '').lower()})"

    def described_values(self, schema: Schema) -> list[str]:
        """Returns a list item for each fixed value of a key that has a description."""
        schema = self.resolve(schema)
        if has_section(schema):
            return []
        if "const" in schema and "description" in schema:
            return [f"- {code(schema['const'])}: {' '.join(paragraphs(schema['description']))}"]
        items = schema.get("items")
        parts = [items] if isinstance(items, dict) and "anyOf" not in self.resolve(items) else alternatives(schema)
        return [line for part in parts for line in self.described_values(part)]


def either(types: list[str]) -> str:
    *first, last = [name for name in dict.fromkeys(types) if name] or [""]
    return f"{', '.join(first)} or {last}" if first else last


def list_item(head: str, blocks: list[str]) -> str:
    return "\n\n    ".join([f"- {head}", *blocks])


def schema_page(binary: Path, name: str, other_pages: dict[str, str]) -> list[str]:
    schema = json.loads(output_of(binary, "schema", name))
    introduction = f"`kubehook schema {name}` prints the same as a JSON Schema, which an editor can use."
    return [introduction, *SchemaPage(schema, other_pages).render()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the kubehook binary")
    parser.add_argument("folder", type=Path, help="where to write commands.md, settings.md and test-files.md")
    arguments = parser.parse_args()
    binary, folder = arguments.binary, arguments.folder
    pages = {
        "commands.md": ["# Commands", "Each section is what `--help` prints.", *command_sections(binary, [])],
        "settings.md": ["# Settings", *schema_page(binary, "settings", {})],
        "test-files.md": ["# Test files", *schema_page(binary, "test", {"Settings": "[settings](settings.md)"})],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, blocks in pages.items():
        (folder / name).write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
