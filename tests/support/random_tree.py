# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seeded trees that are rich in what the engine has to decide: duplicates, near misses and holes."""

import os
import random
import stat

WORDS = [b"squash ", b"block ", b"inode\n", b"fragment ", b"the ", b"of ", b"0x1f ", b"{\n\t"]


def text(rng, size):
    return b"".join(rng.choices(WORDS, k=size // 3 + 1))[:size]


def content(rng, block_size, blocks, tails):
    """Drawn from few blocks and tails, so that files often share a beginning, an end or everything."""
    run = b"".join(rng.choice(blocks) for _ in range(rng.choice([0, 0, 0, 1, 2, 2, 3, 3, 9])))
    if rng.random() < 0.5:
        return run + rng.choice(tails)
    size = rng.choice([1, 2, block_size - 1, rng.randrange(block_size), rng.randrange(block_size // 8)])
    return run + rng.choice([rng.randbytes(size), text(rng, size), (b"\x7fELF" + bytes(size))[:size]])


def write_file(rng, path, data, block_size):
    """Leaves some blocks of zeros unallocated."""
    with open(path, "wb") as file:
        for offset in range(0, len(data), block_size):
            block = data[offset : offset + block_size]
            if any(block) or rng.random() < 0.5:
                file.seek(offset)
                file.write(block)
        file.truncate(len(data))


def make_tree(root, seed, block_size=4096, n_entries=400):
    rng = random.Random(seed)
    blocks = [bytes(block_size), rng.randbytes(block_size), text(rng, block_size), text(rng, block_size)]
    tails = [b"", bytes(100), *(text(rng, rng.randrange(1, block_size)) for _ in range(20))]
    root.mkdir()
    folders, files = [root], []

    for number in range(n_entries):
        path = rng.choice(folders) / f"{rng.choice(['a', 'Z', 'é', '.', ' '])}{number}"
        kind = rng.random()
        if kind < 0.08:
            path.mkdir()
            folders.append(path)
        elif kind < 0.12:
            path.symlink_to(f"../{number}" * rng.randrange(1, 30))
        elif kind < 0.16 and files:
            os.link(rng.choice(files), path)
        elif kind < 0.17:
            os.mkfifo(path)
        elif kind < 0.19 and os.geteuid() == 0:
            device = os.makedev(rng.randrange(4096), rng.randrange(1 << 20))
            os.mknod(path, rng.choice([stat.S_IFCHR, stat.S_IFBLK]) | 0o600, device)
        else:
            write_file(rng, path, content(rng, block_size, blocks, tails), block_size)
            files.append(path)

    for path in folders + files:
        if os.geteuid() == 0:
            os.chown(path, rng.choice([0, 1000, 70000]), rng.choice([0, 100]))
        if rng.random() < 0.1:
            os.setxattr(path, f"user.{rng.randrange(3)}", rng.choice([b"", b"\0\xff", bytes(300)]))
        path.chmod(0o700 | rng.choice([0o055, 0o4011, 0]))
        os.utime(path, (0, rng.randrange(1 << 31)))
    return root
