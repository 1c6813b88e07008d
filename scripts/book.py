#!/usr/bin/env python3
"""Lays out the manual as mdBook's source: `scripts/book.py FOLDER`, from the repository's root.

FOLDER already has the generated pages, in `reference/`. Each page of the repository keeps its path, so that the same
links work on GitHub and on the site. A link to any other file or folder leads to a page under `source/` that shows it.

docs/site/nav.txt orders the pages. Each line is a `# Heading`, a path or a pattern. An indented line is a subpage.
"""

from __future__ import annotations

import posixpath
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

NAV = Path("docs/site/nav.txt")
# Markdown in these folders belongs to a package, a template or a fixture, and not to the manual.
NOT_MANUAL = ("host/", "sdk/", "tests/")
IMAGES = (".svg", ".png")
# The page of a folder with more files than this names them, and does not link to them.
MOST_LINKED_FILES = 50
# Matches a fenced block or a code span, which must stay as it is, or else the target of a link.
CODE_OR_LINK = re.compile(
    r"^ *(?P<fence>`{3,})[^`\n]*\n(?s:.*?)^ *(?P=fence)`* *$"
    r"|(?P<ticks>`+)(?s:.+?)(?P=ticks)"
    r"|(?P<opening>\]\(|^\[[^\]\n]+\]: +)(?P<target>[^\s)]+)",
    re.MULTILINE,
)


class Book:
    """The site's pages, and the problems that were found in them."""

    def __init__(self, folder: Path, files: list[str]) -> None:
        self.folder = folder
        self.files = set(files)
        self.manual = {file for file in files if file.endswith(".md") and not file.startswith(NOT_MANUAL)}
        self.sources: dict[str, str] = {}
        self.problems: list[str] = []

    def write(self, page: str, text: str) -> None:
        path = self.folder / page
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def copy_manual(self) -> None:
        for page in sorted(self.manual):
            self.write(site_path(page), self.with_site_links(page))
        for image in self.files:
            if image.endswith(IMAGES):
                (self.folder / image).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(image, self.folder / image)

    def with_site_links(self, page: str) -> str:
        def replace(match: re.Match[str]) -> str:
            return match["opening"] + self.site_link(page, match["target"]) if match["target"] else match[0]

        return CODE_OR_LINK.sub(replace, Path(page).read_text(encoding="utf-8"))

    def site_link(self, page: str, link: str) -> str:
        """Returns the site's form of a link that works in the repository."""
        url = urlsplit(link)
        if url.scheme or not url.path:
            return link
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(url.path)))
        for candidate in (path, posixpath.normpath(f"{path}/README.md")):
            if candidate in self.manual:
                return relative(site_path(candidate), page) + (f"#{url.fragment}" if url.fragment else "")
        if path not in self.files and not self.files_in(path):
            self.problems.append(f"{page} links to {link}, which is not in the repository")
            return link
        if path.endswith(IMAGES):
            return link
        if path == "wit/plugin.wit":
            return relative("reference/wit.md", page)
        return relative(self.source_page(path), page)

    def files_in(self, folder: str) -> list[str]:
        return sorted(file for file in self.files if file.startswith(f"{folder}/"))

    def source_page(self, path: str) -> str:
        """Writes the page that shows a file or a folder, and returns its path."""
        if path not in self.sources:
            # Some web servers refuse a path with a name that starts with a dot.
            page = self.sources[path] = f"source/{path}.md".replace("/.", "/_")
            body = listing(Path(path)) if path in self.files else self.folder_listing(path, page)
            self.write(page, f"# `{path}`\n\n{body}\n")
        return self.sources[path]

    def folder_listing(self, folder: str, page: str) -> str:
        files = self.files_in(folder)
        lines = []
        for file in files:
            name = f"`{posixpath.relpath(file, folder)}`"
            is_linked = len(files) <= MOST_LINKED_FILES
            lines.append(f"- [{name}]({relative(self.source_page(file), page)})" if is_linked else f"- {name}")
        return "\n".join(lines)

    def title(self, page: str) -> str:
        heading = re.search(r"^# (.+)", (self.folder / site_path(page)).read_text(encoding="utf-8"), re.MULTILINE)
        if not heading:
            self.problems.append(f"{page} has no `# Title`")
        return heading[1] if heading else page

    def write_plugin_index(self) -> None:
        index = "reference/plugins.md"
        pages = sorted(page for page in self.manual if page.startswith("plugins/"))
        lines = [f"- [{self.title(page)}]({relative(site_path(page), index)})" for page in pages]
        self.write(index, "\n".join(["# Shipped plugins", "", *lines, ""]))

    def write_summary(self) -> None:
        generated = {path.relative_to(self.folder).as_posix() for path in self.folder.glob("reference/**/*.md")}
        unlisted = self.manual | generated
        lines = ["# Summary"]
        for line in NAV.read_text(encoding="utf-8").splitlines():
            pattern = line.strip()
            if not pattern or pattern.startswith("#"):
                lines.append(f"\n{pattern}\n")
                continue
            pages = sorted(page for page in unlisted if fnmatchcase(page, pattern))
            if not pages:
                self.problems.append(f"{NAV} lists {pattern}, which does not exist or is listed twice")
            unlisted.difference_update(pages)
            indent = line[: line.index(pattern)]
            lines += [f"{indent}- [{self.title(page)}]({site_path(page)})" for page in pages]
        self.problems += [f"{page} is not in the navigation: add it to {NAV}" for page in sorted(unlisted)]

        self.write("source/index.md", "# Source files\n\nThe pages below show the files that the manual links to.\n")
        lines.append("- [Source files](source/index.md)")
        lines += [f"  - [`{path}`]({page})" for path, page in sorted(self.sources.items())]
        self.write("SUMMARY.md", "\n".join(lines) + "\n")


def site_path(page: str) -> str:
    return re.sub(r"(^|/)README\.md$", r"\1index.md", page)


def relative(target: str, page: str) -> str:
    return quote(posixpath.relpath(target, posixpath.dirname(page) or "."))


def listing(file: Path) -> str:
    """Returns a file as a code block, in a fence that is longer than any in the file."""
    try:
        text = file.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return "The file is binary."
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{file.suffix[1:] or 'text'}\n{text.rstrip()}\n{fence}"


def repository_files() -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    return [file for file in listed.split("\0") if Path(file).is_file()]


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print("usage: scripts/book.py FOLDER", file=sys.stderr)
        return 2
    book = Book(Path(arguments[0]), repository_files())
    book.copy_manual()
    book.write_plugin_index()
    book.write_summary()
    for problem in book.problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if book.problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
