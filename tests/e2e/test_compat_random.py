# SPDX-License-Identifier: LGPL-2.1-or-later
"""Random trees, packed with random flags by the original and by us. $SQFSD_COMPAT_SEEDS asks for more."""

import os
import random
import shlex
import shutil
import stat

import pytest

from support.originals import TIME, needs_originals

pytestmark = [*needs_originals, pytest.mark.slow]

NAMES = ["a", "b", "ab", ".a", "a.c", "b.c", "x y", "[a]", "*", "é", "a_1", "-e"]
WILDCARDS = ["*", "?", "a*", "*.c", "[ab]", "!(a)", "+(a|b)", "**", ".*", "\\*", "[a]", "."]
REGEXES = ["^a", "b$", ".", "\\.c", "^..$", "a|y", "^[^a]*$"]


def make_entry(chance, path, files):
    kind = chance.choices(["file", "directory", "symlink", "link", "special"], [6, 5, 1, 2, 1])[0]
    if kind == "directory":
        path.mkdir()
    elif kind == "symlink":
        path.symlink_to(chance.choice(NAMES))
    elif kind == "link" and files:
        os.link(chance.choice(files), path)
    elif kind == "special":
        os.mknod(path, chance.choice([stat.S_IFIFO, stat.S_IFCHR, stat.S_IFBLK]), os.makedev(7, 300))
    else:
        size = chance.choice([0, 1, 100, 4095, 4096, 4097, 20000])
        path.write_bytes(chance.choice([bytes(size), b"a" * size, chance.randbytes(size)]))
        files.append(path)


def make_tree(chance, root):
    """Returns the paths below the root."""
    root.mkdir()
    paths, directories, files = [], [root], []
    while len(paths) < 30:
        path = chance.choice(directories) / chance.choice(NAMES)
        if not os.path.lexists(path):
            make_entry(chance, path, files)
            paths.append(path)
            directories += [path] * stat.S_ISDIR(path.lstat().st_mode)
        elif len(paths) > 8 and len(directories) < 3:
            break

    for path in [root, *paths]:
        os.chown(path, chance.choice([0, 1, 70000]), chance.choice([0, 2, 70001]), follow_symlinks=False)
        if not path.is_symlink():
            path.chmod(chance.getrandbits(12))
        if path in files or path in directories:
            for name in chance.choice([[], [], ["user.a"], ["user.b"], ["user.a", "user.b", "trusted.a"]]):
                os.setxattr(path, name, chance.choice([b"1", b"two"]))
        os.utime(path, (0, TIME + chance.randrange(1000)), follow_symlinks=False)
    return [str(path.relative_to(root)) for path in paths]


def some_mode(chance):
    def letters(alphabet, least):
        return "".join(chance.sample(alphabet, chance.randint(least, 2)))

    def clause():
        bits = chance.choice("ugo") if chance.random() < 0.2 else letters("rwxXst", 1)
        return letters("ugoa", 0) + chance.choice("+-=") + bits

    return f"{chance.getrandbits(12):o}" if chance.random() < 0.3 else f"{clause()},{clause()}"


def some_flags(chance):
    """At most one of each group, as those of a group may contradict each other."""
    time, owner = str(TIME + chance.randrange(2000)), chance.choice(["0", "7", "daemon"])
    groups = [
        [["-comp", name] for name in ["gzip", "lzo", "lz4", "xz", "zstd"]],
        [["-b", "4K"], ["-b", "16384"]],
        [[flag] for flag in ["-noI", "-noId", "-noD", "-noF", "-noX", "-no-compression"]],
        [["-no-fragments"], ["-no-tailends"]],
        *([[flag]] for flag in ["-no-duplicates", "-no-sparse", "-no-hardlinks", "-exports", "-all-root"]),
        *(
            [[f"-{whose}-{kind}", owner]]
            for whose in ["force", "root", "default"]
            for kind in ["uid", "gid"]
        ),
        *(
            [[f"-{whose}-mode", some_mode(chance)]]
            for whose in ["force-file", "force-dir", "root", "default"]
        ),
        [["-uid-gid-offset", "1000"]],
        [
            ["-mkfs-time", time],
            ["-repro"],
            ["-repro-time", time],
            ["-all-time", time],
            ["-all-time", "inode"],
        ],
        [["-root-time", time], ["-root-time", "inode"]],
        [
            ["-no-xattrs"],
            ["-xattrs-include", "^user"],
            ["-xattrs-exclude", "a$"],
            ["-xattrs-add", chance.choice(["user.c=1", "security.c=0x00ff"])],
        ],
    ]
    chosen = [chance.choice(group) for group in chance.sample(groups, chance.randrange(9))]
    return [word for words in chosen for word in words]


def some_patterns(chance, syntax):
    """They have two names, so that something is left."""
    names = WILDCARDS + NAMES if syntax == "-wildcards" else REGEXES
    first = [name for name in names if name != "."]
    return [chance.choice(["", "... "]) + f"{chance.choice(first)}/{chance.choice(names)}" for _ in range(2)]


def some_command(chance, paths):
    flags, syntax = some_flags(chance), chance.choice(["-wildcards", "-regex", None])
    some = [f"tree/{path}" for path in chance.sample(paths, 4)]
    style = chance.choice(["directory", "several", "paths", "list", "tar"])

    if style == "tar":
        # The original crashes on some hard links that it is to exclude or copy, and with -no-sparse it
        # can lose all that follows an excluded file.
        flags = [flag for flag in flags if flag != "-no-sparse" or not syntax]
        words = ["-force", *flags, *["-regex"] * (syntax == "-regex"), "a.sqfs"]
        words += some_patterns(chance, syntax) if syntax else []
        links = "--hard-dereference" if syntax or "-no-hardlinks" in flags else ""
        top = shlex.join(f"./{path}" for path in paths if "/" not in path)
        return f"tar --xattrs --xattrs-include='*' {links} -C tree -c {top} | sqfstar {shlex.join(words)}"

    # "other" is never excluded. An image with nothing left in it has a root of the original's making.
    sources = {"directory": ["tree"], "list": ["-"]}.get(style, [*some, "other"])
    flags += {"paths": ["-no-strip"], "list": ["-cpiostyle"]}.get(style, [])
    flags += chance.choice([[], [], ["-keep-as-directory"], ["-max-depth", str(chance.randint(1, 3))]])
    if syntax:
        flags += [syntax, "-e", *some_patterns(chance, syntax)]
    else:
        flags += ["-e", chance.choice(paths), chance.choice(NAMES), f"./tree/{chance.choice(paths)}"]

    listed = f"printf '%s\\n' {shlex.join(some)} other | " if style == "list" else ""
    return f"{listed}mksquashfs {shlex.join([*sources, 'a.sqfs', '-noappend', *flags])}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQFSD_COMPAT_SEEDS", "40"))))
def test_random_trees_and_flags(sides, seed):
    chance = random.Random(seed)
    shutil.rmtree(sides.folder / "tree")
    paths = make_tree(chance, sides.folder / "tree")
    (sides.folder / "other").touch()
    os.utime(sides.folder / "other", (0, TIME))
    os.utime(sides.folder, (0, TIME))

    command = some_command(chance, paths)
    print(command)
    # The folder can be the root, so writing the image must not change its time.
    sides.compare(f"touch a.sqfs; touch -d @{TIME} .; {command}; touch .")
