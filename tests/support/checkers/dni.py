# SPDX-License-Identifier: LGPL-2.1-or-later
"""Netgear's DNI."""

from support.checkers import require


def matches(data):
    return data.startswith(b"device:")


def check(data):
    require(sum(data) % 256 == 0xFF, "DNI sum")
    return data[128:-1]
