# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seeds for the fuzzers of the encoders and of the xz decoder; see tests/fuzz/block-script.h."""

import lzma
import random

from support.random_tree import text

MUCH_NOISE = 0xFF


def number(value):
    bits = (value - 1).bit_length()
    return bytes([bits]) + (value - 1).to_bytes((bits + 7) // 8, "little")


def literals(data):
    pieces = [data[at : at + 255] for at in range(0, len(data), 255)]
    return b"".join(b"\0" + number(len(piece)) + piece for piece in pieces)


def copy(length, distance):
    return b"\1" + number(length) + number(distance)


def noise(length, alphabet=0xFF):
    return b"\2" + number(length) + bytes([alphabet])


def noisy_copy(length, distance, share):
    return b"\3" + number(length) + number(distance) + bytes([share])


WORDS = text(random.Random(0), 1000)
CALLS = b"".join(b"\xe8" + (5000 - 5 * call).to_bytes(4, "little") for call in range(100))

# Each with the block size that it needs as a shift of 4K, and its allowance of noise.
SCRIPTS = {
    "text": (0, 0, literals(WORDS)),
    "calls": (0, 0, literals(CALLS)),
    "table": (1, 0, noise(16) + noisy_copy(3000, 16, 30) + noise(500, 3)),
    "run": (8, 0, literals(b"a") + copy(1 << 20, 1)),
    "far": (8, 0, literals(WORDS) + copy(1_000_000, 1) + copy(900, 1_001_000) + copy(5, 40_000)),
    "borders": (6, 0, noise(300) + copy(130_700, 7) + noise(200, 15) + copy(1024, 300) + copy(289, 2100)),
    "raw-chunks": (
        6,
        MUCH_NOISE,
        noise(70_000) + noisy_copy(9000, 20_000, 9) + noise(70_000) + copy(300, 9),
    ),
}


def write_encoder_seeds(folder):
    for name, (shift, allowance, script) in SCRIPTS.items():
        variants = {
            "default": [0, allowance, 0, 1, 0, 0, 0],
            "compat": [2, 0, 1, 0, 3, 10, 2],
            "small": [3, 0, 0, 0x7F, 0, 0, 0],
        }
        for variant, settings in variants.items():
            if variant == "default" or not allowance:
                (folder / f"{name}-{variant}").write_bytes(bytes([shift, *settings]) + script)


def write_xz_seeds(folder):
    room = number(1 << 16) + b"\4"
    plains = {"text": WORDS, "run": b"a" * 60_000, "noise": random.Random(0).randbytes(100), "byte": b"a"}

    for name, plain in plains.items():
        for lc, lp, pb in [(3, 0, 2), (0, 4, 4)]:
            filters = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 16, "lc": lc, "lp": lp, "pb": pb}]
            stream = lzma.compress(plain, check=lzma.CHECK_CRC32, filters=filters)
            chunks = lzma.compress(plain, lzma.FORMAT_RAW, filters=filters)
            (folder / f"stream-{name}-{lc}").write_bytes(b"\0" + room + stream)
            (folder / f"chunks-{name}-{lc}").write_bytes(b"\1" + room + chunks)
            (folder / f"reset-{name}-{lc}").write_bytes(b"\1" + room + chunks[:-1] + chunks)

    for name, (shift, allowance, script) in SCRIPTS.items():
        settings = number(4096 << shift) + bytes([shift, 1, 3, 0, 2, allowance])
        (folder / f"script-{name}").write_bytes(b"\2" + settings + number(40) + b"\1" + script)
