# SPDX-License-Identifier: LGPL-2.1-or-later
"""The studies by name. The first line of each one's docstring is its line in --help."""

from collections.abc import Callable

from ..bench import Bench
from . import (
    callers,
    changes,
    engine,
    fairness,
    firmware,
    growth,
    kinds,
    oci,
    peers,
    serial,
    silesia,
    sizes,
    verity,
    writable,
)

STUDIES: dict[str, Callable[[Bench], None]] = {
    "pack": peers.pack,
    "unpack": peers.unpack,
    "one-file": peers.one_file,
    "16-worker": peers.sixteen_workers,
    "kernel-read": peers.kernel_read,
    "mount": peers.mount,
    "copy-in": writable.copy_in,
    "one-byte": writable.one_byte,
    "exec-read": writable.exec_read,
    "callers": callers.callers,
    "levels": sizes.levels,
    "small": sizes.small,
    "size": sizes.size,
    "kinds": kinds.kinds,
    "rebuild": changes.rebuild,
    "edit": changes.edit,
    "firmware": firmware.firmware,
    "oci": oci.oci,
    "verity": verity.verity,
    "scaling": engine.scaling,
    "fragments": engine.fragments,
    "decompression": engine.decompression,
    "io": engine.io,
    "serial": serial.serial,
    "fairness": fairness.fairness,
    "growth": growth.growth,
    "silesia": silesia.silesia,
}

GROUPS = {
    "peers": ["pack", "unpack", "one-file", "16-worker", "kernel-read"],
    "all": list(STUDIES),
}
