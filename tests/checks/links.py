"""Checks that the relative links in README.md, CHANGELOG.md and docs/ lead to files that git tracks
or would track, and that so do the repository paths in their code spans and blocks. The changelog
may name paths that are gone. The exit status is 1 if something is missing.
"""

import argparse
import fnmatch
import posixpath
import re
import subprocess
from collections.abc import Iterator
from pathlib import PurePosixPath

from benchmarks.harness.command import ROOT, exit_with

CODE = re.compile(r"^ *```.*?^ *```|`[^`]+`", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)#\s]+)[^)]*\)")
# A path, a glob or a Bazel label's package. It may not continue a variable, a URL or another path.
PATH = re.compile(r"(?<![\w./$@:*}>-])(?://)?([\w.*-]+(?:/[\w.*-]*)*)")
# This matches the placeholder in a path such as tests/fuzz/findings/TARGET.
PLACEHOLDER = re.compile(r"\b(?!BUILD|WORKSPACE|MODULE|README|CHANGELOG)[A-Z]{3,}\b")


def repository_paths() -> set[str]:
    """Returns the files, and the folders that hold them."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    files = [name for name in listed.stdout.split("\0") if (ROOT / name).is_file()]
    return {*files, *(str(folder) for name in files for folder in PurePosixPath(name).parents)}


def broken_links(page: str, text: str, paths: set[str]) -> Iterator[tuple[int, str]]:
    """Yields the offset and the target of each. tests/packages/manual_test.py checks anchors."""
    prose = CODE.sub(lambda code: " " * len(code[0]), text)
    for link in LINK.finditer(prose):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link[1]))
        if ":" not in link[1] and target not in paths:
            yield link.start(), link[1]


def is_missing(word: str, paths: set[str]) -> bool:
    """Returns whether a word looks like a path in the repository, but is not one.

    It looks like one if it starts with a top-level folder, or names a C++ source file. The manual
    may shorten a path by leaving out its first folders.
    """
    first, slash, _ = word.partition("/")
    # A header with no folder, or under a placeholder, is usually one that Granary generates.
    is_header = word.endswith(".h") and bool(slash) and not PLACEHOLDER.fullmatch(first)
    is_source = is_header or PurePosixPath(word).suffix == ".cc"
    if not (is_source or (slash and first != "." and first in paths)):
        return False
    pattern = PLACEHOLDER.sub("*", word.rstrip("/"))
    return not (fnmatch.filter(paths, pattern) or fnmatch.filter(paths, f"*/{pattern}"))


def missing_paths(text: str, paths: set[str]) -> Iterator[tuple[int, str]]:
    """Yields the offset and the text of each."""
    for code in CODE.finditer(text):
        for word in PATH.finditer(code[0]):
            if is_missing(word[1].rstrip("."), paths):
                yield code.start() + word.start(), word[1]


def main() -> int:
    argparse.ArgumentParser(prog="tests/checks/links", description=__doc__).parse_args()
    paths = repository_paths()
    status = 0
    for page in ["README.md", "CHANGELOG.md", *sorted(fnmatch.filter(paths, "docs/*.md"))]:
        text = (ROOT / page).read_text()
        faults = list(broken_links(page, text, paths))
        if page != "CHANGELOG.md":
            faults += missing_paths(text, paths)
        for offset, name in sorted(faults):
            line = 1 + text.count("\n", 0, offset)
            print(f"{page}:{line}: {name} does not exist")
            status = 1
    return status


if __name__ == "__main__":
    exit_with(main)
