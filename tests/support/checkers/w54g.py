# SPDX-License-Identifier: LGPL-2.1-or-later
"""CyberTAN's header before a TRX."""

from support.checkers import require


def matches(data):
    return data[14:18] == b"U2ND"


def check(data):
    require(data[32:36] == b"HDR0", "a TRX after the CyberTAN header")
    return data[32:]
