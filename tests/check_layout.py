# SPDX-License-Identifier: LGPL-2.1-or-later
"""Part of ./dev lint: each folder includes only what it may, and each struct has a name of its own.

The rules are the tables under LAYERS in sqfsd-design(7), so the manual cannot fall behind them.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ALWAYS_ALLOWED = {"base", "include"}
INCLUDE_PATH = ["libsqfsd", "libsqfsd/include", "tools", "."]


def read_layers(manual: str) -> dict[str, set[str]]:
    """What each folder may use. The first table is "the core"."""
    section = manual.split("\n# LAYERS\n")[1].split("\n# ")[0]
    tables = [re.findall(r"^\|  (\S+)\n:.*\n: *(.*)$", table, re.M) for table in section.split("\n[[")[1:]]
    groups = {"the core": [folder for folder, _ in tables[0]], "": []}
    return {
        folder: {used for word in uses.split(", ") for used in groups.get(word, [word])}
        for table in tables
        for folder, uses in table
    }


def header_name(path: Path) -> str:
    """As the manual spells it."""
    return str(path).removeprefix("libsqfsd/")


def layer_of(path: Path) -> str:
    """Folders further down belong to their layer."""
    if path.parts[0] == "libsqfsd":
        return path.parts[1]
    return "/".join(path.parts[:2]) if path.parts[0] == "tools" else path.parts[0]


def includes(root: Path, path: Path) -> Iterator[tuple[int, Path]]:
    """The project's own headers that a file names, wherever the compiler would find them."""
    for number, line in enumerate((root / path).read_text().splitlines(), 1):
        if name := re.match(r'\s*#\s*include ["<](.+?)[">]', line):
            places = [root / folder / name[1] for folder in [str(path.parent), *INCLUDE_PATH]]
            if found := next((place for place in places if place.is_file()), None):
                yield number, found.resolve().relative_to(root)


def layer_faults(root: Path, sources: list[Path]) -> Iterator[str]:
    layers = read_layers((root / "man/sqfsd-design.7.scd").read_text())
    for path in sources:
        layer = layer_of(path)
        if layer not in layers:
            yield f"{path}: sqfsd-design(7) does not list the folder {layer}"
            continue
        allowed = layers[layer] | ALWAYS_ALLOWED | {layer}
        for number, header in includes(root, path):
            if not allowed & {layer_of(header), header_name(header)}:
                yield f"{path}:{number}: {layer} may not use {header_name(header)}; see sqfsd-design(7)"


def name_faults(root: Path, sources: list[Path]) -> Iterator[str]:
    places = defaultdict(list)
    for path in sources:
        for name in re.findall(r"\b(?:struct|union|enum) (\w+) \{", (root / path).read_text()):
            places[name].append(str(path))
    for name, paths in places.items():
        if len(paths) > 1:
            yield f"{name} names more than one type: {', '.join(paths)}"


def main(root: Path) -> int:
    folders = ("libsqfsd", "daemon", "tools")
    sources = sorted(path.relative_to(root) for name in folders for path in (root / name).rglob("*.[ch]"))
    faults = [*layer_faults(root, sources), *name_faults(root, sources)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
