# SPDX-License-Identifier: LGPL-2.1-or-later
"""Holds today's public headers to those of a release. The compiler compares, so it works on any host."""

import json
import re
from pathlib import Path

from support.programs import BUILD, SANITIZED, run

LIBRARY = BUILD / "libsqfsd/libsqfsd.so.1"


def current_headers():
    """The folder of those that the build under test was made from."""
    source = json.loads((BUILD / "meson-info/meson-info.json").read_text())["directories"]["source"]
    return Path(source, "libsqfsd/include")


def without_comments(header):
    return re.sub(r"\s*\n", "\n", re.sub(r"/\*.*?\*/", "", header, flags=re.S)).lstrip()


def exports():
    yield "soname", re.search(r"soname: \[(.*)\]", run("readelf", "-d", LIBRARY).stdout.decode())[1]
    symbols = run("nm", "--dynamic", "--defined-only", "--with-symbol-versions", LIBRARY).stdout.decode()
    for name, version in re.findall(r" (sqfsd_\w+)@+(\S+)", symbols):
        yield version, name


def renamed(text):
    """So that a release's declarations can stand beside today's."""
    return re.sub(r"\b(sqfsd_|SQFSD_)", r"old_\1", text)


def conditions(header):
    """C expressions that hold while types and constants are as `header` has them."""
    for kind, name, body in re.findall(r"typedef (struct|enum) (\w+) \{(.*?)\}", header, re.S):
        yield f"sizeof({name}) == sizeof(old_{name}) && _Alignof({name}) == _Alignof(old_{name})"
        if kind == "enum":
            yield from (f"(int) {value} == (int) old_{value}" for value in re.findall(r"SQFSD_\w+", body))
            continue
        for member in re.findall(r"(\w+)(?:\[\w+\])?;", body):
            if member != "reserved":
                yield f"offsetof({name}, {member}) == offsetof(old_{name}, {member})"
                yield f"SAME_TYPE((({name} *) 0)->{member}, ((old_{name} *) 0)->{member})"
    for name, value in re.findall(r"#define (SQFSD_\w+) (.*)", header):
        if value.startswith("((sqfsd_error)"):
            yield f"{name}.code == old_{name}.code && {name}.message == old_{name}.message"
        else:
            yield f"SAME_TYPE({name}, old_{name}) && {name} == old_{name}"


def comparison(folder):
    """A program that fails to compile if a function has another signature than in the headers of `folder`,
    and else prints each condition that does not hold."""
    headers = sorted(folder.iterdir(), key=lambda path: '#include "' in path.read_text())
    old = re.sub(r'#pragma once|#include ".*', "", "".join(path.read_text() for path in headers))
    functions = re.findall(r"(sqfsd_\w+)\(", old)
    declarations = re.findall(r"^[\w *\n]*?\bsqfsd_\w+\([^;{]*\);", old, re.M)
    return "\n".join(
        [
            *(f"#include <{name}>" for name in ["stdio.h", *(path.name for path in headers)]),
            "#define SAME_TYPE(a, b) __builtin_types_compatible_p(typeof(a), typeof(b))",
            *(f"typeof({name}) *declared_{name} = {name};" for name in functions),
            *declarations,
            renamed(old),
            "int main(void) {",
            *(f'if (!({condition})) puts("{condition}");' for condition in conditions(old)),
            "}",
        ]
    )


def compile_against(headers, source, program):
    """Links to today's library, whichever headers are given."""
    flags = ["-std=gnu17", "-D_GNU_SOURCE", "-Werror=implicit-function-declaration", "-pthread"]
    flags += ["-fsanitize=address,undefined"] if SANITIZED else []
    run("cc", *flags, "-I", headers, source, "-o", program, LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    return program
