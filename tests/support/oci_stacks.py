# SPDX-License-Identifier: LGPL-2.1-or-later
"""Random stacks of layers that umoci can unpack.

Names come from a small set, so that members collide within a layer and between layers. An outline of the
tree keeps out what no tool can apply, such as a file below a file. The outline is not the judge of a result.
"""

import posixpath
import random
import struct
import tarfile

from support.oci import symlink, xattrs
from support.sources import hard_link, make_tar, member

NAMES = ["a", "b", "c", "d"]
CAPABILITY = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
DIRECTORY, OTHER = object(), object()  # in the outline; a symlink is its target
WEIGHTS = {"file": 8, "directory": 6, "symlink": 3, "link": 4, "node": 2, "whiteout": 3, "opaque": 2}


class Stack:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.outline = {(): DIRECTORY}
        self.times = {}
        self.tars = [self.layer() for _ in range(self.chance.randint(2, 6))]
        self.directory_times = {"/".join(path) or ".": time for path, time in self.times.items()}

    def layer(self):
        self.made = set()
        kinds = self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=self.chance.randint(0, 40))
        members = [getattr(self, kind)() for kind in kinds]
        return make_tar(*filter(None, members))

    def resolve(self, names):
        """Follows symlinks as if the tree were the root. None for a loop, or a path through a file."""
        pending, path, n_links = list(names), (), 0
        while pending:
            name = pending.pop(0)
            path = path[:-1] if name == ".." else (*path, name)
            found = self.outline.get(path)
            if found is OTHER or n_links > 8:
                return None
            if isinstance(found, str):
                path, n_links = () if found.startswith("/") else path[:-1], n_links + 1
                pending[:0] = filter(None, found.split("/"))
        return path

    def place(self):
        """A member's name, and where in the tree that leads."""
        while True:
            names = self.chance.choices(NAMES, k=self.chance.choice([1, 2, 2, 2, 3, 3, 3, 4]))
            if (parent := self.resolve(names[:-1])) is not None:
                return self.chance.choice(["", "", "./", "/"]) + "/".join(names), (*parent, names[-1])

    def remove(self, top, keep=()):
        for path in [path for path in self.outline if path[: len(top)] == top and path not in keep]:
            del self.outline[path]
            self.times.pop(path, None)

    def add(self, path, kind):
        if not (kind is DIRECTORY and self.outline.get(path) is DIRECTORY):
            self.remove(path)
        for depth in range(len(path)):
            self.outline.setdefault(path[:depth], DIRECTORY)
            self.made.add(path[: depth + 1])
        self.outline[path] = kind

    def metadata(self, modes, attributes):
        chance = self.chance
        names = chance.sample(attributes, chance.choice([0, 0, 1, 2]))
        values = {name: CAPABILITY if "capa" in name else chance.randbytes(6) for name in names}
        return {
            "mode": chance.choice(modes),
            "uid": chance.choice([0, 1, 1000, 3_000_000]),
            "gid": chance.choice([0, 5, 70_000]),
            "mtime": chance.randrange(10**9),
            "pax_headers": xattrs(values),
        }

    def file(self):
        name, path = self.place()
        self.add(path, OTHER)
        size = self.chance.choice([0, 1, 511, 512, 3000, 4096, 20_000])
        data = random.Random(self.chance.randrange(6)).randbytes(size)
        attributes = ["user.a", "user.b", "trusted.a", "security.capability"]
        return member(name, data, **self.metadata([0o644, 0o4755, 0o2711, 0], attributes))

    def directory(self):
        """Never set-group-ID, which the kernel would hand down to what umoci makes without a member."""
        name, path = (".", ()) if self.chance.random() < 0.05 else self.place()
        self.add(path, DIRECTORY)
        fields = self.metadata([0o755, 0o700, 0o1777, 0o555], ["user.a", "user.b", "trusted.a"])
        self.times[path] = fields["mtime"]
        return member(f"{name}/", **fields)

    def symlink(self):
        name, path = self.place()
        start = self.chance.choice(["", "/", "../", "../../../../../"])
        target = start + "/".join(self.chance.choices(NAMES, k=self.chance.randint(1, 2)))
        self.add(path, target)
        return symlink(name, target, **self.metadata([0o777], ["trusted.a", "trusted.b"]))

    def link(self):
        name, path = self.place()
        for _ in range(30):
            target, found = self.place()
            if self.outline.get(found, DIRECTORY) is DIRECTORY or found[: len(path)] == path:
                continue
            # What the link replaces may not be on the way to its target.
            if path in self.outline and "/".join(found) != target.lstrip("./"):
                continue
            self.add(path, self.outline[found])
            return hard_link(name, target)
        return None

    def node(self):
        name, path = self.place()
        self.add(path, OTHER)
        return member(
            name,
            type=self.chance.choice([tarfile.CHRTYPE, tarfile.BLKTYPE, tarfile.FIFOTYPE]),
            devmajor=self.chance.choice([1, 240]),
            devminor=self.chance.choice([3, 200]),
            **self.metadata([0o600, 0o666], ["trusted.a", "trusted.b"]),
        )

    def whiteout(self):
        name, path = self.place()
        self.remove(path, keep=self.made)
        return member(posixpath.join(posixpath.dirname(name), f".wh.{path[-1]}"))

    def opaque(self):
        name, path = self.place()
        self.remove(path[:-1], keep={*self.made, path[:-1]})
        return member(posixpath.join(posixpath.dirname(name), ".wh..wh..opq"))
