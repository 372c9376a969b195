# SPDX-License-Identifier: LGPL-2.1-or-later
"""Trees that are the same on every host and in every release, so that images of them can be pinned."""

import random
import struct
import tarfile

from support.sources import hard_link, make_tar, member


class Dice:
    """Built on random(), the one method whose sequence Python promises to keep."""

    def __init__(self, seed):
        self.fraction = random.Random(seed).random

    def below(self, limit):
        return int(self.fraction() * limit)

    def pick(self, choices):
        """Favours the first ones, as words in a text do."""
        return choices[int(self.fraction() ** 3 * len(choices))]

    def noise(self, size):
        return bytes(self.below(256) for _ in range(size))


def fill(size, next_piece):
    data = bytearray()
    while len(data) < size:
        data += next_piece(len(data))
    return bytes(data[:size])


def prose(dice, size):
    words = [bytes(dice.pick(b"etaoinshrdlcumwfgypbvkjxqz") for _ in range(2 + n % 9)) for n in range(900)]
    phrases = [b" ".join(dice.pick(words) for _ in range(1 + n % 5 * n % 23)) for n in range(700)]
    return fill(size, lambda _: dice.pick(phrases) + dice.pick([b" ", b" ", b", ", b".\n", b"\n\t\t"]))


def machine_code(dice, size):
    """Short idioms with varying operands, and x86 calls, which a branch filter can gain on."""
    idioms = [dice.noise(1 + n % 7) for n in range(400)]
    targets = [dice.below(size) for _ in range(200)]

    def instruction(offset):
        if dice.below(6) == 0:
            return b"\xe8" + struct.pack("<i", dice.pick(targets) - offset - 9)
        return dice.pick(idioms) + dice.noise(dice.below(5) // 4)

    return b"\x7fELF" + fill(size - 4, instruction)


def records(dice, size):
    """Rows of one width, where repeated distances win."""
    return fill(size, lambda at: struct.pack("<QIHH8x", 0x400000 + at, dice.pick(range(999)), 18, at % 5))


def revisions(dice, size):
    """Copies of one page with a few bytes changed: matches of every length up to thousands."""
    page = bytearray(prose(dice, 6000))

    def revise(_):
        for _ in range(dice.pick(range(60))):
            page[dice.below(len(page))] = dice.below(128)
        return page

    return fill(size, revise)


def samples(dice, size):
    return fill(size, lambda at: struct.pack("<h", abs(at * 37 % 16000 - 8000) + dice.below(24)))


def kinds_of_data():
    """Whole blocks of each kind that the encoders treat in a way of its own."""
    dice = Dice(1)
    files = {
        "prose": prose(dice, 200_000),
        "code": machine_code(dice, 160_000),
        "records": records(dice, 140_000),
        "revisions": revisions(dice, 140_000),
        "samples": samples(dice, 40_000),
        "numbers": fill(40_000, lambda at: b"%d\n" % (at // 6)),
        "noise": dice.noise(20_000),
        "runs": fill(140_000, lambda _: dice.noise(1 + dice.below(3)) * dice.pick(range(1, 900))),
        "mixed": prose(dice, 40_000)
        + dice.noise(50_000)
        + records(dice, 30_000)
        + machine_code(dice, 30_000),
    }
    return make_tar(*(member(name, data) for name, data in files.items()))


def kinds_of_entry():
    """Every type of inode, every table, an indexed directory, duplicates and holes."""
    dice = Dice(2)
    makers = [prose, machine_code, records, lambda dice, size: dice.noise(size)]
    pools = [make(dice, 30_000) for make in makers]
    block = pools[0][:4096]
    label = {"SCHILY.xattr.security.label": "shared " * 30}
    entries = [
        member("./", mode=0o750, mtime=77),
        member("dev/"),
        member("dev/console", type=tarfile.CHRTYPE, devmajor=5, devminor=1, mode=0o600),
        member("dev/disk", type=tarfile.BLKTYPE, devmajor=259, devminor=70_000, pax_headers=label),
        member("dev/fifo", type=tarfile.FIFOTYPE),
        member("empty"),
        member("holes", block + bytes(300_000) + block[:100], mode=0o4755, uid=70_000),
        member("run", block * 40 + b"end", pax_headers=label | {"SCHILY.xattr.user.own": "1"}),
        member("run.copy", block * 40 + b"end"),
        member("run.near", block * 39 + pools[1][:4096] + b"end"),
        hard_link("run.link", "run"),
        member("symlink", type=tarfile.SYMTYPE, linkname="dev/../run"),
    ]
    for number in range(700):
        start = dice.pick(range(0, 20_000, 500))
        data = dice.pick(pools)[start : start + dice.pick(range(10, 3000, 50))]
        name = f"{dice.pick(['many', 'a/b', 'é'])}/entry-{dice.below(10**9)}{dice.pick(['.c', '.h', ''])}"
        entries.append(member(name, data, mtime=number * 1000, uid=number % 3, gid=number % 5))
    return make_tar(*entries)
