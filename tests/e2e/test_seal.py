# SPDX-License-Identifier: LGPL-2.1-or-later
"""Sealed images: what pack, build and repack write, as veritysetup, openssl and sfdisk judge it."""

import base64
import hashlib
import os
import random
import re
import resource
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import seals
from support.buses import background
from support.programs import SQFSCTL, SQFSD, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.repacking import in_scratch as in_scratch
from support.repacking import layer_tar, warnings, write
from support.seals import BLOCK, CONTENT, SECTOR, Signer
from support.seals import signer_fixture as signer_fixture
from support.seals import stranger_fixture as stranger_fixture
from support.seals import tree_fixture as tree_fixture

IMAGE = Path("out/a.raw")
FORMS = ["beside", "signed-beside", "disk", "signed-disk"]
SIGNED_FORMS = ["signed-beside", "signed-disk"]
EDIT = ["--put", "tree/small:/added"]


@pytest.fixture(autouse=True)
def output_folder(tmp_path):
    (tmp_path / IMAGE.parent).mkdir()


def flags(form, signer):
    return ["--ddi" if "disk" in form else "--verity", *(signer.flags if "signed" in form else [])]


def read(form, image=IMAGE):
    return seals.read_disk(image) if "disk" in form else seals.read_beside(image)


def judge(form, signer, image=IMAGE):
    seal = read(form, image)
    assert seal.tree_is_sound()
    assert seal.is_signed_by(signer) if "signed" in form else seal.signature is None
    assert "disk" not in form or seals.table_is_sound(image)
    return seal


def files(folder=IMAGE.parent):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("form", FORMS)
def test_others_accept_the_output_and_reject_a_flipped_byte(tree, signer, stranger, form):
    result = sqfsctl_json("pack", tree, IMAGE, *flags(form, signer))
    companions = {
        "beside": ["a.roothash", "a.verity"],
        "signed-beside": ["a.roothash", "a.roothash.p7s", "a.verity"],
    }
    assert sorted(files()) == ["a.raw", *companions.get(form, [])]

    seal = judge(form, signer)
    assert seal.data == sqfsctl("pack", tree, "-").stdout
    assert result["root_hash"] == seal.root_hash
    assert result["sha256"] == hashlib.sha256(IMAGE.read_bytes()).hexdigest()
    assert result["warnings"] == []

    for part, position in [("data", 5000), ("data", -1), ("tree", BLOCK), ("tree", 2 * BLOCK + 40)]:
        assert not seal.flipped(part, position).tree_is_sound(), (part, position)
    if "signed" in form:
        assert not seal.is_signed_by(stranger)
        assert not seal.flipped("signature", -1).is_signed_by(signer)
    if "disk" in form:
        for position in (SECTOR + 56, 2 * SECTOR + 60, -SECTOR + 56):
            with seals.flipped(IMAGE, position):
                assert not seals.table_is_sound(IMAGE), position


@pytest.mark.parametrize("n_blocks", [1, 2, 128, 129, pytest.param(16385, marks=pytest.mark.slow)])
def test_the_tree_is_veritysetups_at_the_edge_of_each_level(n_blocks):
    write(Path("tree/noise"), random.Random(1).randbytes(n_blocks * BLOCK - 3500))
    sqfsctl("pack", "tree", IMAGE, "--verity", "-c", "none")
    assert IMAGE.stat().st_size == n_blocks * BLOCK

    ours = seals.read_beside(IMAGE)
    header = seals.fields(run("veritysetup", "dump", "out/a.verity").stdout)
    root_hash = seals.format_tree(IMAGE, "theirs", f"--salt={header['Salt']}", f"--uuid={header['UUID']}")
    assert (ours.root_hash, ours.tree) == (root_hash, Path("theirs").read_bytes())

    sqfsctl("verify", IMAGE)
    with seals.flipped(IMAGE, -1):
        sqfsctl("verify", IMAGE, status=1)
    sqfsctl("pack", "tree", "disk.raw", "--ddi", "-c", "none")
    assert judge("disk", None, Path("disk.raw")).root_hash == root_hash
    sqfsctl("verify", "disk.raw")


@pytest.mark.parametrize("form", ["beside", "disk"])
@pytest.mark.parametrize("options", ["--pad-to=1K", "--pad-to=1M", "--io=sync"])
def test_the_tree_covers_all_of_the_image(tree, form, options):
    """A duplicate is written and then taken back, so its blocks must not stay in the tree."""
    shutil.copy(tree / "first", tree / "twin")
    sqfsctl("pack", tree, IMAGE, options, *flags(form, None))
    seal = judge(form, None)
    assert not seal.flipped("data", -1).tree_is_sound()
    assert seal.cat("twin") == CONTENT["first"]


@pytest.mark.parametrize("architecture", ["x86-64", "arm64", "riscv64", "s390x", "ppc64-le", "x86", "arm"])
def test_partitions_have_the_types_that_systemd_knows(signer, architecture):
    write(Path("tree/file"))
    sqfsctl("pack", "tree", IMAGE, "--ddi", "--architecture", architecture, *signer.flags)
    names = [f"root-{architecture}{suffix}" for suffix in ("", "-verity", "-verity-sig")]
    known = run("systemd-id128", "show", "--uuid", *names).stdout.decode()
    table = seals.partitions(IMAGE)
    assert [entry["type"].lower() for entry in table] == re.findall(r"\S{8}-\S{4}-\S{22}", known)
    assert all(entry["start"] % BLOCK == entry["size"] % BLOCK == 0 for entry in table)


def test_companions_follow_the_whole_name_unless_it_ends_in_raw(tree, signer):
    sqfsctl("pack", tree, "out/a.sqfs", *signer.flags)
    assert sorted(files()) == [f"a.sqfs{end}" for end in ("", ".roothash", ".roothash.p7s", ".verity")]
    assert sqfsctl_json("verify", "out/a.sqfs", "--sign-cert", signer.cert)["signature_checked"] == 1


def test_a_stream_takes_a_disk_but_no_companions(tree, signer):
    write(IMAGE, sqfsctl("pack", tree, "-", "--ddi", *signer.flags).stdout)
    judge("signed-disk", signer)
    assert sqfsctl("pack", tree, "-", "--verity", status=None).returncode in (1, 2)


@pytest.mark.threads
@pytest.mark.parametrize("form", SIGNED_FORMS)
def test_the_bytes_depend_on_the_content_alone(tree, signer, form):
    outputs = []
    for options in (["-j0"], ["-j1", "--cache"], ["-j5", "--cache"]):
        sqfsctl("pack", tree, IMAGE, "--force", *options, *flags(form, signer))
        outputs.append(files())
    assert outputs[0] == outputs[1] == outputs[2]

    before = read(form)
    write(tree / "first", CONTENT["sub/second"][::-1])
    sqfsctl("pack", tree, IMAGE, "--force", *flags(form, signer))
    for field in (slice(16, 32), slice(88, 120)):  # the superblock's UUID and salt
        assert read(form).tree[field] != before.tree[field]


@needs_root
@pytest.mark.parametrize("form", SIGNED_FORMS)
def test_a_user_gets_the_bytes_that_root_gets(tree, signer, public, form):
    source = shutil.copytree(tree, public / "tree")
    client, daemon, key, cert = (
        shutil.copy(path, public) for path in (SQFSCTL, SQFSD, signer.key, signer.cert)
    )
    os.chown(key, 65534, 65534)
    (public / "out").mkdir()
    (public / "out").chmod(0o777)

    sqfsctl("pack", source, IMAGE, *flags(form, signer))
    as_nobody = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": public}
    command = [client, "pack", source, IMAGE, *flags(form, Signer(key, cert))]
    run(*command, env=os.environ | {"SQFSD_DAEMON": daemon}, **as_nobody)
    assert files(public / "out") == files()


def write_recipe(signer, more=""):
    keys = f"SignKey={signer.key}\nSignCert={signer.cert}\n"
    Path("a.conf").write_text(f"[Image]\nSource=tree\nOutput={IMAGE}\n{keys}{more}")


@pytest.mark.parametrize("form", SIGNED_FORMS)
def test_a_recipe_rewrites_only_what_differs(tree, signer, stranger, form):
    def inodes():
        return {path.name: path.stat().st_ino for path in IMAGE.parent.iterdir()}

    more = "DDI=yes\nArchitecture=arm64" if "disk" in form else "Verity=yes"
    write_recipe(signer, more)
    assert not sqfsctl_json("build", "a.conf")["unchanged"]
    judge(form, signer)
    before = inodes()
    assert sqfsctl_json("build", "a.conf")["unchanged"]
    assert inodes() == before

    write_recipe(stranger, more)
    assert not sqfsctl_json("build", "a.conf")["unchanged"]
    judge(form, stranger)
    changed = [name for name, inode in inodes().items() if inode != before[name]]
    assert changed == ["a.raw" if "disk" in form else "a.roothash.p7s"]


@pytest.mark.parametrize("lost", ["a.verity", "a.roothash", "a.roothash.p7s"])
def test_a_recipe_restores_a_lost_companion(tree, signer, lost):
    write_recipe(signer)
    sqfsctl("build", "a.conf")
    before = files()
    (IMAGE.parent / lost).unlink()
    assert not sqfsctl_json("build", "a.conf")["unchanged"]
    assert files() == before


@pytest.mark.parametrize("options", [[], ["--verity"], ["--ddi"]], ids=str)
def test_old_companions_never_stay_without_a_warning(tree, signer, options):
    sqfsctl("pack", tree, IMAGE, *signer.flags)
    old = files()
    write(tree / "small", b"other")
    result = sqfsctl_json("pack", tree, IMAGE, "--force", *options)
    stale = old.items() & files().items()
    assert ("stale-seal" in warnings(result)) == bool(stale)
    assert stale or options


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))


@pytest.mark.parametrize("form", SIGNED_FORMS)
def test_a_failed_job_leaves_the_old_files_whole(tree, signer, form):
    sqfsctl("pack", tree, IMAGE, *flags(form, signer))
    before = files()
    cut_short = Path(layer_tar("new.tar", {"new": CONTENT["first"]})).read_bytes()[:200_000]
    options = [IMAGE, "--force", *flags(form, signer)]

    sqfsctl("pack", "-", *options, input=cut_short, status=1)
    sqfsctl("pack", "new.tar", *options, "--max-size=8K", status=1)
    sqfsctl("pack", "new.tar", *options, preexec_fn=limit_file_size, status=1)
    sqfsctl("pack", "new.tar", IMAGE, *flags(form, signer), status=1)
    assert files() == before


@pytest.mark.parametrize("blocked", ["a.raw", "a.verity", "a.roothash", "a.roothash.p7s"])
def test_if_one_name_cannot_be_replaced_none_is(tree, signer, blocked):
    sqfsctl("pack", tree, IMAGE, *signer.flags)
    (IMAGE.parent / blocked).unlink()
    before = files()
    write(IMAGE.parent / blocked / "inside")
    write(tree / "small", b"other")
    assert blocked in sqfsctl_error("pack", tree, IMAGE, "--force", *signer.flags)
    shutil.rmtree(IMAGE.parent / blocked)
    assert files() == before


@pytest.mark.parametrize("victim", ["client", "daemon"])
def test_a_killed_job_leaves_the_old_files_whole(tree, signer, victim):
    sqfsctl("pack", tree, IMAGE, *signer.flags)
    before = files()
    tar = Path(layer_tar("new.tar", {"new": random.Random(0).randbytes(4 << 20)})).read_bytes()

    command = [SQFSCTL, "pack", "-", IMAGE, "--force", "-c", "lz4", *signer.flags]
    with background(*command, stdin=subprocess.PIPE, bufsize=0) as job:
        job.stdin.write(tar[: 4 << 20])
        daemon = os.pidfd_open(int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text()))
        job.kill() if victim == "client" else signal.pidfd_send_signal(daemon, signal.SIGKILL)
        assert job.wait(60) != 0
        assert select.select([daemon], [], [], 60)[0]
        os.close(daemon)
    assert files() == before


def traces_of(key):
    """Pieces of the private part, as PEM, DER and hexadecimal."""
    lines = key.read_bytes().splitlines()[1:-1]
    secret = base64.b64decode(b"".join(lines))[-300:][:24]
    return [*lines[-10:-1], secret, secret.hex().encode(), b"PRIVATE KEY-----"]


@pytest.mark.parametrize("form", SIGNED_FORMS)
def test_the_key_appears_nowhere(tree, signer, stranger, bus, form):
    """Some keep the key and the certificate in one file."""
    both = write(Path("both.pem"), signer.key.read_bytes() + signer.cert.read_bytes())
    command = ["pack", tree, IMAGE, "--force", "-c", "gzip", "--cache-dir=cache"]
    with bus.daemon():
        runs = [
            sqfsctl(*command, *flags(form, Signer(both, both))),
            sqfsctl(*command, *flags(form, signer), "--json"),
            sqfsctl(*command, *flags(form, Signer(signer.key, stranger.cert)), "--json", status=1),
            sqfsctl(*command, *flags(form, Signer(signer.key, signer.key)), status=1),
            sqfsctl("jobs", "--json"),
        ]
    cached = [path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()]
    assert cached
    seen = [*(done.stdout + done.stderr for done in runs), *cached, *files().values()]
    seen += [(bus.folder / "sqfsd.log").read_bytes(), judge(form, signer).signature]
    assert not [trace for trace in traces_of(signer.key) if trace in b"".join(seen)]


@pytest.mark.parametrize("way", ["path", "symlink", "hard-link"])
def test_a_key_inside_the_source_is_refused(tree, signer, way):
    key = Path(shutil.copy(signer.key, tree / "sub/secret"))
    if way != "path":
        (os.symlink if way == "symlink" else os.link)(key.absolute(), "outside")
        key = Path("outside")
    assert "signing key" in sqfsctl_error("pack", tree, IMAGE, *Signer(key, signer.cert).flags)
    assert not files()


@pytest.mark.parametrize(
    "edit", [["--put", "more/secret:/secret"], ["--overlay", "more"]], ids=["put", "overlay"]
)
def test_repack_does_not_take_in_the_key(tree, signer, edit):
    sqfsctl("pack", tree, "plain")
    key = write(Path("more/secret"), signer.key.read_bytes())
    assert "signing key" in sqfsctl_error("repack", "plain", IMAGE, *edit, *Signer(key, signer.cert).flags)
    assert not files()


def test_unusable_keys_and_options_are_refused_with_the_reason(tree, signer, stranger):
    run("openssl", "pkey", "-in", signer.key, "-aes128", "-passout", "pass:word", "-out", "locked")
    edwards = seals.make_signer(Path("edwards"), "ed25519")  # which PKCS#7 has no place for
    for key, cert, reason in [
        ("missing", signer.cert, "missing"),
        (signer.key, "missing", "missing"),
        (write(Path("empty")), signer.cert, "key|empty"),
        (tree / "first", signer.cert, "key"),
        (signer.cert, signer.cert, "key"),
        (signer.key, signer.key, "certificate"),
        ("locked", signer.cert, "encrypted|passphrase"),
        (stranger.key, signer.cert, "match|belong"),
        (edwards.key, edwards.cert, "key|sign"),
    ]:
        said = sqfsctl_error("pack", tree / "sub", IMAGE, *Signer(key, cert).flags, timeout=60)
        assert re.search(reason, said) and said.count("\n") == 1, said
    for words, named in [
        (signer.flags[:2], "cert"),
        (signer.flags[2:], "key"),
        (["--ddi", "--architecture=amd65"], "amd65"),
        (["--verity", "--no-pad"], "--no-pad"),
    ]:
        done = sqfsctl("pack", tree, IMAGE, *words, status=None)
        assert done.returncode in (1, 2) and named in done.stderr.decode()
    assert not files()


def test_an_elliptic_key_signs(tree):
    signer = seals.make_signer(Path("curve"), "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
    write_recipe(signer, "DDI=yes")
    assert list(warnings(sqfsctl_json("build", "a.conf"))) == ["random-signature"]
    judge("signed-disk", signer)
    sqfsctl("verify", IMAGE, "--sign-cert", signer.cert)


def test_a_key_with_a_passphrase_comes_through_a_pipe(tree, signer):
    run("openssl", "pkey", "-in", signer.key, "-aes128", "-passout", "pass:word", "-out", "locked")
    script = '"$@" --sign-key <(openssl pkey -in locked -passin pass:word)'
    run("bash", "-c", script, "bash", SQFSCTL, "pack", tree, IMAGE, "--sign-cert", signer.cert)
    judge("signed-beside", signer)


@pytest.mark.parametrize("output", [IMAGE, Path("new.raw")], ids=["in-place", "new"])
@pytest.mark.parametrize("form", FORMS)
def test_repack_seals_again_in_the_same_form(tree, signer, stranger, form, output):
    architecture = ["--architecture=s390x"] if "disk" in form else []
    old = sqfsctl_json("pack", tree, IMAGE, *flags(form, signer), *architecture)
    types = architecture and [entry["type"] for entry in seals.partitions(IMAGE)]

    key = stranger.flags if "signed" in form else []
    new = sqfsctl_json("repack", IMAGE, output, "--force", *EDIT, *key)
    seal = judge(form, stranger, output)
    assert old["root_hash"] != new["root_hash"] == seal.root_hash
    assert (seal.cat("added"), seal.cat("first")) == (CONTENT["small"], CONTENT["first"])
    assert not types or [entry["type"] for entry in seals.partitions(output)] == types


@pytest.mark.parametrize("form", SIGNED_FORMS)
def test_repack_without_the_key_breaks_no_signature(tree, signer, form):
    sqfsctl("pack", tree, IMAGE, *flags(form, signer))
    before = files()
    for output in (IMAGE, "out/new.raw"):
        for edit in (EDIT, ["-c", "lz4"]):
            assert "--sign-key" in sqfsctl_error("repack", IMAGE, output, "--force", *edit)
    assert files() == before

    sqfsctl("repack", IMAGE, "copy.raw")
    judge(form, signer, Path("copy.raw"))
    sqfsctl("repack", IMAGE, "bare.raw", "--image-only", *EDIT)
    assert run("unsquashfs", "-cat", "bare.raw", "added").stdout == CONTENT["small"]


@pytest.mark.parametrize("form", FORMS)
def test_repack_seals_a_plain_image(tree, signer, form):
    run("mksquashfs", tree, "plain", "-nopad")
    sqfsctl("repack", "plain", IMAGE, *flags(form, signer))
    assert judge(form, signer).cat("first") == CONTENT["first"]


@pytest.mark.parametrize("form", ["beside", "disk"])
def test_repack_does_not_put_a_new_seal_on_damage(tree, form):
    sqfsctl("pack", tree, IMAGE, *flags(form, None))
    with seals.flipped(IMAGE, IMAGE.read_bytes().index(CONTENT["first"][:32])):
        assert "hash tree" in sqfsctl_error("repack", IMAGE, "new.raw", *EDIT)
    assert not list(Path().glob("new*"))


@pytest.mark.parametrize("options", [[], ["--hash=sha512", "--data-block-size=1024"]], ids=str)
def test_repack_of_veritysetups_images(tree, options):
    run("mksquashfs", tree, IMAGE)
    appended = Path(shutil.copy(IMAGE, "appended"))
    seals.seal_beside(IMAGE, *options)
    seals.seal_appended(appended, *options)

    sqfsctl("repack", IMAGE, IMAGE, "--force", *EDIT)
    assert judge("beside", None).cat("added") == CONTENT["small"]
    root_hash = sqfsctl_json("repack", appended, appended, "--force", *EDIT)["root_hash"]
    seal = seals.read_appended(appended, root_hash)
    assert seal.tree_is_sound() and seal.cat("added") == CONTENT["small"]


@seals.needs_loop_devices
def test_repack_of_systemd_reparts_disks(tree, signer):
    run("mksquashfs", tree, "plain")
    seals.repart(Path("plain"), "signed.raw", signer)
    sqfsctl("repack", "signed.raw", IMAGE, *EDIT, status=1)
    sqfsctl("repack", "signed.raw", IMAGE, *EDIT, *signer.flags)
    assert judge("signed-disk", signer).cat("added") == CONTENT["small"]

    seals.repart(Path("plain"), "system.raw", signer, home=True)
    assert "partition" in sqfsctl_error("repack", "system.raw", "new.raw", *EDIT, *signer.flags)


@pytest.mark.parametrize("options", [[], ["--verity"], ["--ddi"]], ids=str)
def test_max_size_is_exact(tree, options):
    sqfsctl("pack", tree, "measured.raw", *options)
    size = Path("measured.raw").stat().st_size
    too_small = ["pack", tree, IMAGE, *options, f"--max-size={size - 1}"]
    assert sqfsctl_error(*too_small) == sqfsctl_error(*too_small, "--dry-run")
    assert sqfsctl_json(*too_small, "--dry-run", status=1)["fits"] == 0
    assert not files()
    sqfsctl("pack", tree, IMAGE, *options, f"--max-size={size}")


def test_max_size_in_a_recipe_and_on_a_stream(tree, signer):
    write_recipe(signer, "MaxSize=64K")
    sqfsctl("build", "a.conf", status=1)
    assert not files()
    sqfsctl("build", "a.conf", "--max-size=1M")
    sqfsctl("pack", tree, "-", "--max-size=64K", status=1)


@pytest.mark.parametrize("form", SIGNED_FORMS)
def test_a_dry_run_tells_what_the_build_does_and_writes_nothing(tree, signer, form):
    write_recipe(signer, "Mtime=1\nDDI=yes" if "disk" in form else "Mtime=1")
    dry = sqfsctl_json("pack", tree, IMAGE, "--mtime=1", "--dry-run", *flags(form, signer))
    assert not files()
    assert (dry["dry_run"], dry["fits"], dry["entries_removed"]) == (1, 1, 0)
    assert dry["entries_added"] == len([tree, *tree.rglob("*")])
    assert sqfsctl_json("build", "a.conf")["root_hash"] == dry["root_hash"]
    assert sqfsctl_json("build", "a.conf", "--dry-run")["unchanged"]

    before = files()
    write(tree / "new")
    write(tree / "small", b"other")
    (tree / "first").unlink()
    dry = sqfsctl_json("build", "a.conf", "--dry-run")
    assert not dry["unchanged"]
    assert [dry[key] for key in ("added", "replaced", "removed")] == [["/new"], ["/small"], ["/first"]]
    said = sqfsctl("build", "a.conf", "--dry-run").stdout.decode()
    assert "nothing written" in said and "+ /new\n" in said and "- /first\n" in said
    assert files() == before
