# SPDX-License-Identifier: LGPL-2.1-or-later
"""Makes small directories and tars, and packs them."""

import io
import struct
import tarfile

from support.programs import sqfsctl_error, sqfsctl_json
from support.snapshots import kernel_snapshot

# user::rwx, group::r-x, group:4:r-x, mask::r-x, other::r-x
ACL = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHi", *entry) for entry in [(1, 7, -1), (4, 5, -1), (8, 5, 4), (16, 5, -1), (32, 5, -1)]
)


def make_tree(root, *paths):
    """A path that ends in a slash is a directory; any other is a file that holds its own path."""
    root.mkdir(exist_ok=True)
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if path.endswith("/"):
            (root / path).mkdir()
        else:
            (root / path).write_text(path)
    return root


def member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size, info.mtime = len(data), 1000
    if name.endswith("/"):
        info.type, info.mode = tarfile.DIRTYPE, 0o755
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def hard_link(name, target):
    return member(name, type=tarfile.LNKTYPE, linkname=target)


def make_tar(*members, dialect=tarfile.PAX_FORMAT):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=dialect) as tar:
        for info, data in members:
            tar.addfile(info, io.BytesIO(data))
    return stream.getvalue()


class Packer:
    """Packs into one image. A tar, given as bytes, goes through both a file and a pipe, which must agree."""

    def __init__(self, folder):
        self.image = folder / "image.sqfs"
        self.tar = folder / "input.tar"
        self.warnings = {}

    def ways(self, source):
        if not isinstance(source, bytes):
            return [(source, {})]
        self.tar.write_bytes(source)
        return [(self.tar, {}), ("-", {"input": source})]

    def pack(self, source, *flags, **options):
        """Returns the image's bytes."""
        images = set()
        for argument, stdin in self.ways(source):
            result = sqfsctl_json(
                "pack", "-f", "-c", "lz4", argument, self.image, *flags, **stdin, **options
            )
            self.warnings = {warning["kind"]: warning for warning in result["warnings"]}
            images.add(self.image.read_bytes())
        assert len(images) == 1
        return images.pop()

    def tree(self, source, *flags, **options):
        """Returns the kernel's view of the image."""
        self.pack(source, *flags, **options)
        return kernel_snapshot(self.image)

    def refuses(self, source, *flags, saying, **options):
        self.image.unlink(missing_ok=True)
        for argument, stdin in self.ways(source):
            message = sqfsctl_error("pack", "-c", "lz4", argument, self.image, *flags, **stdin, **options)
            assert saying in message
            assert not self.image.exists()
        return message
