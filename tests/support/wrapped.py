# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs sqfsctl on firmware that is given as bytes, in the current folder."""

import functools
from pathlib import Path

from support import firmware
from support.programs import sqfsctl_json

OLD, SMALLER, LARGER = 290_000, 300, 700_000
image = functools.cache(firmware.make_image)


def save(data, name="in"):
    Path(name).write_bytes(data)
    return name


def scan(data):
    return sqfsctl_json("scan", save(data))["images"]


def replace(data, new, *flags, status=0):
    """The output (or the error's message), and the kinds of warning."""
    command = ["repack", save(data), "out", "--force", "--replace-image", save(new, "new"), *flags]
    result = sqfsctl_json(*command, status=status)
    outcome = result["error"]["message"] if status else Path("out").read_bytes()
    return outcome, [warning["kind"] for warning in result["warnings"]]


def flip(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)
