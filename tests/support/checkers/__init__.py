# SPDX-License-Identifier: LGPL-2.1-or-later
"""Checks firmware as the device's loader would, from the formats' layouts and with no help from sqfsd.

Each module in this folder is one family of wrappers, and is found by itself. It has:

    matches(data)  whether the bytes claim to be such a wrapper, judged by magic and not by checksum
    check(data)    raises Rejected unless the loader would take them; returns what they hold, as bytes or a
                   list of bytes, for walk() to look into, or None
    TRAILER        True if it ends the file, and so lies outside whatever starts it (optional)
"""

import importlib
import pkgutil


class Rejected(AssertionError):
    """The device would not take the file."""


def require(condition, what):
    if not condition:
        raise Rejected(what)


def families():
    """By name, trailers first. A module without matches() is only called by name."""
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in names}
    found = [(name, module) for name, module in modules.items() if hasattr(module, "matches")]
    return sorted(found, key=lambda each: not getattr(each[1], "TRAILER", False))


def walk(data):
    """Checks every wrapper, from the outside in. Returns the names of their modules in that order."""
    for name, family in families():
        if family.matches(data):
            held = family.check(data) or []
            parts = [held] if isinstance(held, bytes | bytearray) else held
            return [name, *(inner for part in parts for inner in walk(part))]
    return []
