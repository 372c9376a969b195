# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl exec, against the same commands on the unpacked tree, and against the kernel after a commit."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

from support.programs import BUILD, ROOT, SQFSCTL, needs_root, run, sqfsctl, sqfsctl_error
from support.snapshots import kernel_snapshot, snapshot
from support.unpacking import NOBODY, ordinary_user, write_damaged_image

pytestmark = pytest.mark.unsanitized

LIBRARY = BUILD / "tools/preload/libsqfsd-preload.so"
SOURCES = {
    "inner": "int inner(void) { return 40; }",
    "outer": "int inner(void); int outer(void) { return inner() + 2; }",
    "main": '#include <stdio.h>\nint outer(void); int main(void) { printf("%d\\n", outer()); }',
    "empty": "int main(void) { return 0; }",
}


def cc(source, output, *flags):
    run("cc", "-xc", "-", "-o", output, *flags, input=SOURCES[source].encode())


def build_programs(tree):
    lib = tree / "lib"
    cc("inner", lib / "libinner.so.1.0", "-shared", "-fPIC", "-Wl,-soname,libinner.so.1")
    (lib / "libinner.so.1").symlink_to("libinner.so.1.0")
    cc(
        "outer",
        lib / "libouter.so",
        "-shared",
        "-fPIC",
        f"-L{lib}",
        "-l:libinner.so.1",
        "-Wl,-rpath,$ORIGIN",
    )

    # The loader looks for libm in the image first, and misses.
    libraries = ["-Wl,--no-as-needed", "-lm", f"-L{lib}", "-louter"]
    cc("main", tree / "bin/beside", *libraries, "-Wl,-rpath,$ORIGIN/../lib")
    cc("main", tree / "bin/bare", *libraries)
    calls = ROOT / "tests/support/libc-calls.c"
    run("cc", "-D_GNU_SOURCE", "-O1", "-D_FORTIFY_SOURCE=2", calls, "-o", tree / "bin/calls")
    run("cc", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64", calls, "-o", tree / "bin/calls64")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exec")
    tree = folder / "tree"
    for name in ("bin", "lib", "data/deep/empty", "python/package"):
        (tree / name).mkdir(parents=True)
    build_programs(tree)

    shutil.copy("/bin/cat", tree / "bin")
    for name, text in {"script": '#!/bin/sh -e\necho "$0" "$@"\n', "shown": "#!bin/cat\nitself\n"}.items():
        (tree / "bin" / name).write_text(text)
        (tree / "bin" / name).chmod(0o755)

    data = tree / "data"
    (data / "text").write_text("hello\nworld\n")
    os.setxattr(data / "text", "user.note", b"kept")
    os.link(data / "text", data / "deep/same")
    (data / "large").write_bytes(b"".join(b"%d\n" % i for i in range(500_000)))
    with open(data / "sparse", "wb") as file:
        file.seek(3 << 20)
        file.write(b"end\n")
    links = {"link": "deep", "deep/up": "..", "dangling": "none", "loop": "loop", "outside": "/dev/null"}
    for name, target in links.items():
        (data / name).symlink_to(target)

    compiled = next(Path(sysconfig.get_config_var("DESTSHARED")).glob("_json.*.so"))
    shutil.copy(compiled, tree / "python/package")
    (tree / "python/package/__init__.py").write_text("from . import _json\n")

    sqfsctl("pack", tree, folder / "image", "--preset", "fast")
    return folder / "image"


@pytest.fixture
def user(packed):
    """An ordinary user with the image. Nothing may be left in their $TMPDIR."""
    with ordinary_user() as user:
        shutil.copy(LIBRARY, user.home)
        user.image = Path(shutil.copy(packed, user.home))
        os.chown(user.image, NOBODY, NOBODY)
        user.point = user.home / "point"
        user.run("mkdir", "tmp")
        user.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(user.home),
            "TMPDIR": str(user.home / "tmp"),
        }
        yield user
        assert os.listdir(user.home / "tmp") == []


def under_exec(user, script, *flags, **options):
    words = ["exec", *flags, user.image, user.point, "--", "bash", "-eo", "pipefail", "-c", script]
    return user.sqfsctl(*words, env=user.environment, **options)


def unpack(user):
    run("unsquashfs", "-q", "-d", user.point, user.image)
    run("chown", "-hR", f"{NOBODY}:{NOBODY}", user.point)


def on_tree(user, script):
    return user.run("bash", "-eo", "pipefail", "-c", script, env=user.environment)


READING = {
    # The sizes of directories, and the blocks in use, are each file system's own.
    "ls": "ls -lRgG --time-style=+%s point | awk '/^total/ { next } /^d/ { $3 = 0 } { $1 = $1 } 1'",
    "find": "find point -printf '%p %y %m %n %Ts %l\\n'; find ./point -name text; "
    "find point -samefile point/data/text",
    "grep": "grep -rn -e world -e 49999 point",
    "tar": "tar -c --sort=name --owner=0 --group=0 --xattrs --pax-option=delete=?time point | sha256sum",
    "cp": "cp -a point copy; cd copy; find . -printf '%p %m %n %Ts %l\\n' -type f -exec cksum {} +; "
    "getfattr -d data/text; rm -r ../copy",
    "shell": "cd point/data/link; pwd -P; /bin/pwd; echo *; cd -P ../..; wc -c < data/large; "
    "ls ../tmp/..//point; readlink /proc/self/cwd; cd ..; "
    "realpath point/data/link/up; test -x point/bin/cat",
    "python": 'cd point/python; /usr/bin/python3 -Bc "import package as p; '
    "print(p._json.__file__, p._json.encode_basestring('a'))\"",
    "libraries": "point/bin/beside; LD_LIBRARY_PATH=$PWD/point/lib point/bin/bare; /usr/bin/python3 -c "
    "\"import ctypes; print(ctypes.CDLL('point/lib/libouter.so').outer())\"",
    "programs": "PATH=$PWD/point/bin:$PATH; script a; env -i point/bin/cat point/data/text; env script b; "
    "cd point; bin/shown; data/text 2>/dev/null || echo $?",
    "links from outside": "ln -sfn point/data in; cat in/text; ls in/; ln -sf point/bin/beside tool; ./tool",
    "libc": "point/bin/calls point",
    "libc with large files": "point/bin/calls64 point",
}


@needs_root
@pytest.mark.parametrize("name", READING)
def test_programs_see_what_they_see_in_the_unpacked_tree(user, name):
    ours = under_exec(user, READING[name])
    assert not user.point.exists()
    unpack(user)
    theirs = on_tree(user, READING[name])
    assert theirs.stdout
    assert sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines())
    assert ours.stderr == theirs.stderr


WRITING = """
point/bin/calls point write
cd point
sed -i s/hello/goodbye/ data/text
echo more >> data/deep/same
printf X | dd of=data/large bs=1 seek=1000000 conv=notrunc status=none
cp -a data copy
mv copy/deep moved
mv python ../away; mv ../away back
rm -r lib
ln bin/cat bin/dog; chmod 700 bin/dog; bin/dog data/text
(umask 027; mkdir -p new/er; mkfifo new/pipe; echo through > new/pipe & cat new/pipe)
cp /bin/echo new/program; new/program one; cp /bin/basename new/program; new/program a/two
setfattr -n user.new -v 1 new
export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@example.org,DATE='1700000000 +0000'}
git init -q --template= new/git; cd new/git; cp ../../data/text .
git add .; git commit -qm first; git gc -q; git fsck; git rev-parse HEAD; rm .git/index
cd ../..; find . -exec touch -hd @1700000000 {} +
"""


@needs_root
def test_changes_are_committed(user):
    unpack(user)
    theirs = on_tree(user, WRITING)
    expected = snapshot(user.point, ignore=("uid", "gid"))
    shutil.rmtree(user.point)

    ours = under_exec(user, WRITING, "--writable", "--quiet")
    assert sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines())
    assert kernel_snapshot(user.image, ignore=("uid", "gid")) == expected
    assert kernel_snapshot(user.image)["new"]["uid"] == NOBODY
    assert not user.image.with_suffix(".changes").exists()


@needs_root
def test_changes_stay_staged_after_a_failure(user):
    before = user.image.read_bytes()
    assert b"Read-only file system" in under_exec(user, "echo a > point/new", status=1).stderr
    assert b"stay staged" in under_exec(user, "echo a > point/new; exit 7", "--writable", status=7).stderr
    assert user.image.read_bytes() == before

    under_exec(user, "mv point/new point/kept", "--writable")
    assert run("unsquashfs", "-cat", user.image, "kept").stdout == b"a\n"


def test_the_point_may_hide_a_directory_or_lie_below_missing_ones(packed, tmp_path):
    (tmp_path / "hidden").touch()
    assert sqfsctl("exec", packed, ".", "--", "ls", cwd=tmp_path).stdout == b"bin\ndata\nlib\npython\n"

    point = tmp_path / "a/b/c"
    found = sqfsctl("exec", packed, point, "--", "realpath", "-e", point / "data/link").stdout
    assert found == f"{point}/data/deep\n".encode()
    assert sqfsctl("exec", packed, point, "--", point / "bin/beside").stdout == b"42\n"
    assert os.listdir(tmp_path) == ["hidden"]


def test_wrong_points_and_commands(packed, tmp_path):
    point = tmp_path / "point"
    assert "root directory" in sqfsctl_error("exec", packed, "/", "--", "true")
    assert "Not a directory" in sqfsctl_error("exec", packed, packed, "--", "true")
    assert "No such file" in sqfsctl_error("exec", packed, point, "--", point / "none", status=127)
    assert "Permission denied" in sqfsctl_error("exec", packed, point, "--", point / "data/text", status=126)
    assert "under exec" in sqfsctl_error(
        "exec", packed, point, "--", SQFSCTL, "exec", packed, "b", "--", "true"
    )


def test_damage_fails_its_own_file_only(tmp_path):
    contents = write_damaged_image(tmp_path / "image")
    done = sqfsctl("exec", "image", "p", "--", "cat", "p/a", "p/b", "p/c", cwd=tmp_path, status=1)
    assert done.stdout == contents["a"] + contents["c"]
    assert b"sqfsctl: warning: b: " in done.stderr
    assert b"p/b: Input/output error" in done.stderr


def started(packed, public):
    words = [SQFSCTL, "exec", packed, "point", "--", "sh", "-c", "echo ready; exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen(words, env=os.environ | {"TMPDIR": str(public)}, cwd=public, **pipes)
    assert process.stdout.readline() == b"ready\n"
    return process


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 143), (signal.SIGUSR1, 128 + signal.SIGUSR1)])
def test_signals_are_passed_on(packed, public, number, status):
    with started(packed, public) as process:
        process.send_signal(number)
        assert process.wait(60) == status
    assert os.listdir(public) == []


def test_the_next_run_removes_only_a_killed_ones_folder(packed, public):
    with started(packed, public):
        living = os.listdir(public)
        with started(packed, public) as process:
            process.kill()
        assert len(os.listdir(public)) == 2 * len(living) > 0
        sqfsctl("exec", packed, public / "point", "--", "true", env=os.environ | {"TMPDIR": str(public)})
        assert os.listdir(public) == living


def test_paths_outside_ask_the_server_nothing(packed, public):
    script = 'rm "$SQFSD_EXEC/socket"; mkdir a; cd a; echo b > point; cp point c; cat c; ls; '
    script += "! cat ../point/data/text"
    done = sqfsctl("exec", packed, "point", "--", "sh", "-ec", script, cwd=public)
    assert done.stdout == b"b\nc\npoint\n"
    assert b"not connected" in done.stderr


@needs_root
def test_it_warns_of_what_it_cannot_serve(packed, tmp_path):
    def warnings(program):
        done = sqfsctl("exec", "--json", packed, tmp_path / "point", "--", program, status=None)
        report = json.loads(done.stdout)
        return " ".join(warning["message"] for warning in report["warnings"])

    cc("empty", tmp_path / "static", "-static")
    cc("empty", tmp_path / "musl", "-Wl,--dynamic-linker=/lib/ld-musl-none.so.1")
    (tmp_path / "script").write_text(f"#!{tmp_path}/static\n")
    (tmp_path / "script").chmod(0o755)
    setuid = Path(shutil.copy("/bin/true", tmp_path))
    os.chown(setuid, NOBODY, NOBODY)
    setuid.chmod(0o4755)

    assert "linked statically" in warnings(tmp_path / "static")
    assert "linked statically" in warnings(tmp_path / "script")
    assert "another C library" in warnings(tmp_path / "musl")
    assert "setuid" in warnings(setuid)
    assert warnings("true") == ""
