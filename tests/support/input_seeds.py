# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seeds for the fuzzers of what users hand to a job: tars, manifests and other lists, and recipes."""

import bz2
import gzip
import lzma
import tarfile

from support.sources import hard_link, make_tar, member

TEXT = b"".join(b"line %d\n" % number for number in range(90))

# The last byte of an input of fuzz-tar.c.
IGNORE_ZEROS, WITH_EXCLUDE = b"\1", b"\2"


def short_tar(*members, **options):
    """Without the padding to 10 KiB, which would only waste mutations."""
    tar = make_tar(*members, **options).rstrip(b"\0")
    return tar + bytes(-len(tar) % 512 + 1024)


def with_records(name, data, records):
    return short_tar(member(name, data, pax_headers=records), member("next", b"1"))


def zstd_frame(data, window=0x20):
    """One block that is stored as it is."""
    return b"\x28\xb5\x2f\xfd\0" + bytes([window]) + (len(data) << 3 | 1).to_bytes(3, "little") + data


def old_gnu_sparse():
    tar = bytearray(short_tar(member("s", TEXT[:600], type=b"S"), dialect=tarfile.GNU_FORMAT))
    tar[386:434] = b"%011o\0" * 4 % (4096, 512, 20_000, 88)
    tar[483:495] = b"%011o\0" % 30_000
    return bytes(tar)


def tars():
    kinds = [
        member("./", mode=0o700),
        member("d/a", TEXT),
        member("d/s", type=tarfile.SYMTYPE, linkname="../d"),
        hard_link("h", "d/a"),
        member("c", type=tarfile.CHRTYPE, devmajor=5, devminor=1),
        member("p", type=tarfile.FIFOTYPE),
    ]
    long = [member("n" * 120, b"data", uid=2**30), hard_link("caf\u00e9", "n" * 120)]
    small = short_tar(member("f", TEXT))
    sparse = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.name": "s"}
    seeds = {
        "kinds": short_tar(*kinds, dialect=tarfile.USTAR_FORMAT),
        "long-gnu": short_tar(*long, dialect=tarfile.GNU_FORMAT),
        "long-pax": short_tar(*long),
        "replaced": short_tar(member("d/f", b"1"), member("d", b"2"), member("d/"), member("d/.wh.f")),
        "xattrs": with_records(
            "f",
            b"",
            {
                "SCHILY.xattr.user.a%20b": "1",
                "LIBARCHIVE.xattr.user.a%20b": "MQ==",
                "SCHILY.xattr.trusted.c%3D": "2",
                "SCHILY.acl.access": "user::rwx,group:4:r-x,mask::r-x",
            },
        ),
        "sizes": with_records("f", TEXT[:100], {"size": "100", "SCHILY.realsize": "100", "mtime": "1.5"}),
        "sparse-0.1": with_records(
            "s", TEXT[:600], {"GNU.sparse.size": "90000", "GNU.sparse.map": "4096,512,70000,88"}
        ),
        "sparse-1.0": with_records(
            "x",
            b"2\n4096\n512\n70000\n88\n".ljust(512, b"\0") + TEXT[:600],
            {**sparse, "GNU.sparse.realsize": "90000"},
        ),
        "sparse-gnu": old_gnu_sparse(),
        "gzip": gzip.compress(small[:600], mtime=0) + bytes(4) + gzip.compress(small[600:], mtime=0),
        "bzip2": bz2.compress(small, 1),
        "xz": lzma.compress(small, preset=0),
        "zstd": zstd_frame(small),
        "zstd-long": zstd_frame(small, window=0xA0),
    }
    return {name: tar + b"\0" for name, tar in seeds.items()} | {
        "excluded": seeds["kinds"] + WITH_EXCLUDE,
        "joined": small + seeds["xattrs"] + IGNORE_ZEROS,
    }


ACTIONS = {
    "remove": b'exclude@depth(>2) && !type(d)\nprune@!exists || readlink("size_range(1,2K)")\n'
    b"empty(excluded)@true\n",
    "change": b'guid(root,7)@name("a")\nchmod(u+x,go=u)@perm(/222)\nalign(4K)@(nlink(1))\n'
    b"fragment(a)@true\n",
    "move": b"move(/e)@pathname(d/d)\n"
    b'move(../f)@subpathname(d/?) && eval(../u/b, "dircount(<=5) || absolute")\n',
    "xattrs": b'xattrs-add("user.a=0x00")@tailsize(-1)\nxattrs-include(^user)@user(root)\n'
    b"log:noop@exec(a\\ b)\n",
}

MANIFESTS = {
    "types": b"""# path type mode user group
/dev/console c 600 0 0 5 1
/dev/sda B 1700000000 660 root 6 8 0  # a disk
run/fifo i 644 0 0 f
/run/socket I "2024-01-31 12:00" 755 1 2 s
/var/run s 777 0 0 ../run
/var/run/new D 2024-01-31T12:00:00Z 1777 0 0
/usr/bin/sudo m 4755 0 0
/usr/bin/su L /usr/bin/sudo
""",
    "quoting": b'\xef\xbb\xbf"usr/bin/a b" M @5 600 \\\r\n 1 1\r\n'
    b'caf\\351\\ x S 1 777 0 0 " \\012"\rz\xff d 7 0 0',
    "xattrs": b"a x user.a=0x00ff\na x security.b=0sAQID\netc x trusted.c\\==0ta\\000b\n/ x user.d=plain\n",
    "data": b"f R 5 644 0 0 4 1 0\n# START OF DATA - DO NOT MODIFY\n#\n\0data",
    "commands": b"f f 644 0 0 echo one\n'g h' F 2024-01-31 600 nobody 0 echo \\\ntwo\n",
    "sort": b"etc 100\nusr/bin/a\\ b -0x10\n/etc/passwd\t32767\nmissing +1\n",
    "patterns": b"**/*.tmp\n./etc/[a-p]?ss*\nusr/**\n/usr/**/bin/\\a*\n!(a|etc)/+(b|i|n)\n.*/[[:alpha:]]\n",
}

RECIPES = {
    "least": b"[Image]\nSource=tree\nOutput=/images/out.sqfs\n",
    "syntax": b"""\xef\xbb\xbf; comment\r
 [Image] # comment\r
Source = "a b" ; comment\r
Output='~/out'\r
Exclude=cache/* "a b" \\\r
# comment\r
  **/*.tmp\r
Exclude=\r
OnChange=one two.timer\r
OnChange=""",
    "encoding": b"[Image]\nSource=-\nOutput=o\nCompressor=xz\nPreset=small\nLevel=0x6\nBlockSize=128 KiB\n"
    b"BCJ=x86,arm\nNoPad=on\nJobs=2\nIO=sync\nCacheSize=1.5G\n",
    "tree": b"[Image]\nSource=s\nOutput=o\nPrefix=/opt/x\nOwner=1:2\nMtime=7\nSourceDateEpoch=9\n"
    b"AllRoot=no\nXattrsExclude=user.*\n",
    "files": b"[Image]\nSource=s\nOutput=o\nManifest=m1 ../m2\nExcludeFrom=e\nSort=s\nSELinux=c\n"
    b"CacheDir=d\nCache=no\n",
    "mistakes": "[Image]\nSource=$HOME\u00a0%i\nOutptu=o\n".encode(),
}


def write(seeds, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in seeds.items():
        (folder / name).write_bytes(data)
