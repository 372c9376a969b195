# SPDX-License-Identifier: LGPL-2.1-or-later
"""Where and how an image stores a file, as rdsquashfs tells it."""

import re
from dataclasses import dataclass

from support.programs import run


@dataclass
class Stored:
    start: int
    blocks: list  # each "compressed", "uncompressed" or "hole"
    fragment: int | None
    offset: int  # in the fragment block


def stored(image, path):
    text = run("rdsquashfs", "--stat", path, image).stdout.decode()
    fields = dict(line.split(": ", 1) for line in text.splitlines())
    fragment = int(fields["Fragment index"], 16)
    return Stored(
        int(fields["Blocks start"]),
        ["hole" if size == "0" else kind for size, kind in re.findall(r"size: (\d+) \((\w+)\)", text)],
        None if fragment == 0xFFFFFFFF else fragment,
        int(fields["Fragment offset"]),
    )
