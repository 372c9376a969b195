# SPDX-License-Identifier: LGPL-2.1-or-later
"""Generates plain kinds of data, on which an encoder that is tuned for a root file system may lose."""

import itertools
import math
import random
import struct
from collections.abc import Callable, Iterator

Pieces = Iterator[bytes]


def seq(_: random.Random) -> Pieces:
    for number in itertools.count(1):
        yield b"%d\n" % number


def sparse_bitmap(chance: random.Random) -> Pieces:
    """One bit in 500 is set."""
    while True:
        bitmap = bytearray(4000)
        for bit in chance.sample(range(32000), 64):
            bitmap[bit // 8] |= 1 << bit % 8
        yield bytes(bitmap)


def rounded_floats(chance: random.Random) -> Pieces:
    while True:
        yield struct.pack("<d", round(chance.gauss(50, 15), 2))


def repeated_pattern(chance: random.Random) -> Pieces:
    """One copy in 20 has a changed byte."""
    pattern = chance.randbytes(24)
    while True:
        copy = bytearray(pattern)
        if chance.randrange(20) == 0:
            copy[chance.randrange(len(copy))] = chance.randrange(256)
        yield bytes(copy)


def binary_digits(chance: random.Random) -> Pieces:
    while True:
        yield f"{chance.getrandbits(1024):01024b}".encode()


def four_letters(chance: random.Random) -> Pieces:
    while True:
        yield bytes(chance.choices(b"ACGT", k=1024))


def samples(chance: random.Random) -> Pieces:
    """Two tones and some noise, in 16 bits."""
    for step in itertools.count():
        value = 6000 * math.sin(step / 17) + 2500 * math.sin(step / 5.3) + chance.gauss(0, 40)
        yield struct.pack("<h", round(value))


def counter(_: random.Random) -> Pieces:
    for number in itertools.count():
        yield struct.pack("<I", number)


def web_log(chance: random.Random) -> Pieces:
    clients = [".".join(map(str, chance.randbytes(4))) for _ in range(300)]
    folders = ["/", "/static/img/", "/static/css/", "/api/v1/users/", "/api/v1/orders/", "/blog/posts/"]
    agents = [
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0.0.0 Safari/537.36",
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
        "curl/7.88.1",
    ]
    for line in itertools.count():
        time = f"01/Mar/2024:{line // 18000 % 24:02}:{line // 300 % 60:02}:{line // 5 % 60:02} +0000"
        request = f"{chance.choice(['GET'] * 5 + ['POST'])} {chance.choice(folders)}{chance.randrange(2000)}"
        answer = f"{chance.choice([200] * 7 + [304, 404, 500])} {chance.randrange(50000)}"
        client, agent = chance.choice(clients), chance.choice(agents)
        yield f'{client} - - [{time}] "{request} HTTP/1.1" {answer} "-" "{agent}"\n'.encode()


def csv_table(chance: random.Random) -> Pieces:
    for row in itertools.count():
        yield b"%d,%.3f,%d\n" % (1_700_000_000 + 10 * row, chance.gauss(20, 3), chance.randrange(100))


def json_records(chance: random.Random) -> Pieces:
    for row in itertools.count():
        state = chance.choice([b"active", b"closed", b"pending"])
        yield b'{"id": %d, "key": "%08x", "state": "%s"}\n' % (row, chance.getrandbits(32), state)


def hex_digests(chance: random.Random) -> Pieces:
    while True:
        yield chance.randbytes(32).hex().encode() + b"\n"


def padded_records(chance: random.Random) -> Pieces:
    """Structs of 64 bytes that are mostly zeros."""
    names = [bytes(chance.choices(range(97, 123), k=chance.randint(3, 12))) for _ in range(200)]
    for row in itertools.count():
        yield struct.pack("<QII48s", row, chance.randrange(4), chance.randrange(1000), chance.choice(names))


def flat_pixels(chance: random.Random) -> Pieces:
    """Runs of a few RGB colours, as in a screenshot."""
    colours = [chance.randbytes(3) for _ in range(12)]
    while True:
        yield chance.choice(colours) * chance.randint(1, 60)


KINDS: dict[str, Callable[[random.Random], Pieces]] = {
    kind.__name__.replace("_", "-"): kind
    for kind in (
        seq,
        sparse_bitmap,
        rounded_floats,
        repeated_pattern,
        binary_digits,
        four_letters,
        samples,
        counter,
        web_log,
        csv_table,
        json_records,
        hex_digests,
        padded_records,
        flat_pixels,
    )
}


def generate(kind: str, size: int, seed: int = 1) -> bytes:
    data, pieces = bytearray(), KINDS[kind](random.Random(seed))
    while len(data) < size:
        data += next(pieces)
    return bytes(data[:size])
