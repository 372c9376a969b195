# SPDX-License-Identifier: LGPL-2.1-or-later
"""sqfsctl as people and scripts meet it: flags, output, exit status, the manual and completions."""

import base64
import contextlib
import json
import os
import pty
import random
import re
import select
import shutil
import signal
import subprocess

import pytest

from support.programs import ROOT, SQFSCTL, run, sqfsctl, sqfsctl_error, sqfsctl_json

MANUAL = (ROOT / "man/sqfsctl.1.scd").read_text()


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tree/sub").mkdir(parents=True)
    for name in ("one", "sub/two"):
        (tmp_path / "tree" / name).write_bytes(b"some text\n" * 20000)
    return tmp_path / "tree"


def verbs():
    return re.findall(r"^  ([a-z]+) ", sqfsctl("--help").stdout.decode(), re.M)


def flags(verb):
    return re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", sqfsctl(verb, "--help").stdout.decode(), re.M)


def superblock(image):
    return run("unsquashfs", "-s", image).stdout.decode()


def test_summary(tree):
    done = sqfsctl("pack", tree, "a.sqfs")
    assert re.fullmatch(
        r"a\.sqfs: \d entries, 390\.6 KiB packed into 4\.0 KiB \(1\.0%\) in [\d.]+ s\n"
        r"  1 duplicate file saved 195\.3 KiB\n",
        done.stdout.decode(),
    )
    assert done.stderr == b""
    assert sqfsctl("pack", tree, "b.sqfs", "-q").stdout == b""


def test_summaries_of_the_other_jobs(tree):
    sqfsctl("pack", tree, "a.sqfs")
    for words, summary in {
        "verify a.sqfs": r"a\.sqfs: no damage found; .* checked in .*\n  SquashFS has no checksums",
        "unpack a.sqfs out": r"out: \d entries, 390\.6 KiB unpacked in ",
        "unpack --tar a.sqfs a.tar one": r"a\.tar: \d entr\w+, 195\.3 KiB unpacked in ",
        "repack a.sqfs b.sqfs --remove one": r"b\.sqfs: \d entries, 4\.0 KiB repacked into 4\.0 KiB in ",
    }.items():
        assert re.match(summary, sqfsctl(*words.split()).stdout.decode())


def test_status_jobs_wait_and_cancel_as_text(tree, bus):
    with bus.daemon(Workers=2):
        assert sqfsctl("jobs").stdout == b"No jobs.\n"
        number = int(sqfsctl("pack", "--no-wait", "tree", "a\nb").stdout)
        assert sqfsctl("wait", number).stdout.startswith(rb"a\x0ab: ")

        header, row = sqfsctl("jobs").stdout.decode().splitlines()
        assert re.fullmatch(rf" *{number} +\d+ pack +done +100% +[\d.]+ s  tree -> a\\x0ab", row)
        assert header.index("FILES") == row.index("tree")
        assert "had already ended (done)" in sqfsctl_error("cancel", number)

        status = sqfsctl("status").stdout.decode()
        assert "Workers: 2\n" in status and "0 running, 0 queued; 1 done" in status


@pytest.mark.parametrize(
    "words",
    [
        "pack tree a.sqfs -c xz -b 64K",
        "pack -cxz -b64k tree a.sqfs",
        "-c xz --block-size 65536 pack tree a.sqfs",
        "pack --compressor=xz tree --block-size=0x10000 a.sqfs",
        "pack -qfc xz -b 1M -b 64KiB -- tree a.sqfs",
    ],
)
def test_spellings(tree, words):
    sqfsctl(*words.split())
    assert "Compression xz\nBlock size 65536\n" in superblock("a.sqfs")


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "no command given"),
        ("pakc tree a", "did you mean 'pack'?"),
        ("pack tree", "too few arguments; usage: sqfsctl pack SOURCE IMAGE"),
        ("pack tree a b", "too many arguments"),
        ("pack tree a --compresor xz", "did you mean --compressor?"),
        ("pack tree a --comp xz", "did you mean --compressor?"),
        ("pack tree a -Z", "unknown option -Z"),
        ("pack tree a -comp xz", "-comp is an option of mksquashfs; use -c or --compressor"),
        ("pack tree a -noappend", "use -f or --force"),
        ("pack tree a --noappend", "use -f or --force"),
        ("pack tree a -all-root", "did you mean --all-root?"),
        ("pack tree a -block-size=1M", "did you mean --block-size?"),
        ("pack tree a -cache", "did you mean --cache?"),
        ("pack tree a -p x", "mksquashfs; use --manifest"),
        ("pack tree a -qh", "unknown option -qh"),
        ("-comp xz pack tree a", "use -c or --compressor"),
        ("unpack image a -p 2", "unsquashfs; use -j or --jobs"),
        ("unpack -d a image", "sqfsctl unpack IMAGE DIR"),
        ("unpack image a -comp xz", "does not apply to unpack"),
        ("mount image a -offset 5", "did you mean --offset?"),
        ("ls -lh", "too few arguments"),
        ("ls -r image", "unknown option -r;"),
        ("help pakc", "did you mean 'pack'?"),
        ("pack tree a --put x:y", "--put does not apply to pack"),
        ("pack tree a --umask 0", "unknown option --umask"),
        ("pack tree a --level", "--level needs a value"),
        ("pack tree a --force=no", "--force takes no value"),
        ("pack tree a -c zip", "'zip' is not one of: zstd gzip"),
        ("pack tree a -c xz --bcj x86,mips", "'mips' is not one of"),
        ("pack tree a -b 100K", "not a power of two from 4096 to 1048576"),
        ("pack tree a -b 2M", "not a power of two from 4096 to 1048576"),
        ("pack tree a -b 128Q", "'128Q' is not a size"),
        ("pack tree a -b 99999999999T", "too large"),
        ("pack tree a -j -1", "not a number from 0 to"),
        ("pack tree a --level 3x", "'3x' is not a whole number"),
        ("pack tree a --mtime 4294967296", "not a number from 0 to 4294967295"),
        ("pack tree a --owner root:root", "not two numbers"),
        ("pack tree a --owner 4294967295:0", "ids go from 0 to 4294967294"),
        ("pack tree a --exclude=", "the value is empty"),
        ("pack tree a --system --private", "only one of"),
        ("repack tree a --put one", "is not HOSTPATH:IMAGEPATH"),
        ("pack tree a -c gzip --level 19", "gzip has no level 19"),
        ("pack tree a --level 23", "zstd has no level 23"),
        ("pack tree a -c none --level 1", "has no levels"),
        ("pack tree a --bcj x86", "apply to xz, not to zstd"),
        ("pack tree a --prefix x/../y", "has '..'"),
        ("pack tree a --exclude ../x", "has '..'"),
        ("pack tree a --exclude /", "the root itself"),
        ("pack tree a --private --no-wait", "needs a shared daemon"),
        ("build ./recipe -c gzip --level 19", "gzip has no level 19"),
        ("repack image a -c lz4 --bcj arm", "apply to xz, not to lz4"),
        ("repack image a --exclude x", "--remove takes entries out"),
        ("repack image a --remove /", "the image's root"),
        ("unpack image -", "use --tar"),
        ("unpack image a ../*", "has '..'"),
        ("wait soon", "not a job's id"),
    ],
)
def test_wrong_usage(tree, words, message):
    done = sqfsctl("--json", *words.split(), status=2)
    result = json.loads(done.stdout)
    assert not result["ok"] and result["error"]["code"] == "EINVAL"
    assert message in result["error"]["message"]
    assert done.stderr.decode() == f"sqfsctl: error: {result['error']['message']}\n"
    assert os.listdir() == ["tree"]


def test_every_flag_of_the_originals_gets_advice(tree):
    for program, verb in (("mksquashfs", "pack"), ("unsquashfs", "unpack")):
        done = run(program, "-help", status=None)
        words = set(re.findall(r"^\t?(-[a-zA-Z][]\w[-]+)", (done.stdout + done.stderr).decode(), re.M))
        assert len(words) > 10
        for word in words:
            message = sqfsctl_error(verb, re.sub(r"[][]", "", word), status=2)
            assert re.search("is an option of|did you mean", message) and "not apply" not in message


def test_help(tree):
    assert sqfsctl("help").stdout == sqfsctl("-h").stdout == sqfsctl("--help").stdout
    assert [command["name"] for command in sqfsctl_json("help")["commands"]] == verbs()
    assert [f"--{option['name']}" for option in sqfsctl_json("help", "pack")["options"]] == flags("pack")
    for verb, *words in (["pack"], ["pack", "tree", "a"], ["ls"], ["ls", "a"], ["du"]):
        assert sqfsctl("help", verb).stdout == sqfsctl(verb, *words, "-h").stdout


def test_ls_with_units(tree):
    sqfsctl("pack", tree, "a")
    for words in (["-lh"], ["-hl"], ["-l", "-h"], ["--long", "--human-readable"]):
        assert b" 195.3 KiB " in sqfsctl("ls", *words, "a").stdout


def test_failures_exit_with_1(tree, monkeypatch):
    assert sqfsctl_json("pack", "missing", "a", status=1)["error"]["code"] == "ENOENT"
    assert "--manifest: cannot open missing" in sqfsctl_error("pack", tree, "a", "--manifest", "missing")
    assert sqfsctl_json("jobs", status=1)["error"]["code"] == "EHOSTDOWN"
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "yesterday")
    assert "$SOURCE_DATE_EPOCH: 'yesterday'" in sqfsctl_error("pack", tree, "a")
    assert os.listdir() == ["tree"]


def test_a_setting_at_odds_with_a_file_is_no_wrong_usage(tree):
    sqfsctl("pack", tree, "xz", "-c", "xz")
    sqfsctl("repack", "xz", "a", "--bcj", "x86")
    assert "xz has no level 19" in sqfsctl_error("repack", "xz", "b", "--level", 19)

    (tree.parent / "recipe").write_text(f"[Image]\nSource={tree}\nOutput={tree.parent}/c\nCompressor=xz\n")
    sqfsctl("build", "./recipe", "--bcj", "x86")
    assert "xz has no level 19" in sqfsctl_error("build", "./recipe", "--level", 19)
    with open("recipe", "a") as recipe:
        recipe.write("Prefix=../x\n")
    assert "has '..'" in sqfsctl_error("build", "./recipe")


def test_a_result_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "wb") as full:
        assert "No space left" in sqfsctl_error("--version", stdout=full)


def test_json_is_as_documented(tree):
    result = sqfsctl_json("pack", tree, "a.sqfs", "--exclude", "nothing")
    assert result["ok"] and (result["state"], result["daemon"]) == ("done", "private")
    assert (result["content_bytes"], result["image_bytes"]) == (400000, os.path.getsize("a.sqfs"))
    [warning] = result["warnings"]
    assert (warning["example"], warning["count"]) == ("nothing", 1)

    documented = set(re.findall(r"\*(\w+)\*", MANUAL.split("\n# JSON")[1].split("\n# ")[0]))
    assert {*result, *warning, *sqfsctl_json("status")} <= documented


def test_names_stay_text(tree):
    name = b'a\x1b[2J\n"\\\xff\xc2\x9b'
    done = sqfsctl("pack", tree, name, "--json")
    result = json.loads(done.stdout)
    assert done.stdout.isascii() and base64.b64decode(result["output_base64"]) == name
    assert result["output"] == name.decode(errors="replace") and "input_base64" not in result

    assert sqfsctl("pack", tree, name, "-f").stdout.startswith(rb'a\x1b[2J\x0a"\\\xff\xc2\x9b: ')
    assert sqfsctl_error("pack", tree, name).removesuffix("\n").isprintable()


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_an_image_has_standard_output_to_itself(tree, output):
    sqfsctl("pack", tree, "a.sqfs")
    image = (tree.parent / "a.sqfs").read_bytes()

    done = sqfsctl("pack", tree, output)
    assert done.stdout == image and b"packed into" in done.stderr
    done = sqfsctl("pack", tree, output, "--json", "--exclude", "nothing")
    assert done.stdout == image and len(json.loads(done.stderr)["warnings"]) == 1


def test_closed_standard_streams(tree):
    sqfsctl("pack", tree, "a.sqfs")
    run("sh", "-c", '"$0" pack tree b.sqfs -q --exclude nothing <&- >&- 2>&-', SQFSCTL)
    run("cmp", "a.sqfs", "b.sqfs")


@contextlib.contextmanager
def on_terminal(*arguments, **options):
    """Yields the process, and a function that reads its terminal until a pattern shows."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs} | options
    process = subprocess.Popen([SQFSCTL, *arguments], env=os.environ | {"TERM": "xterm"}, **streams)
    seen = bytearray()

    def expect(pattern):
        while not re.search(pattern, seen):
            assert select.select([ours], [], [], 60)[0], seen
            seen.extend(os.read(ours, 4096))

    with process:
        try:
            yield process, expect
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_progress_and_interruption(tree, number):
    generator = random.Random(1)
    for i in range(32):
        (tree / f"noise{i}").write_bytes(generator.randbytes(1 << 20).hex().encode())

    with on_terminal("pack", tree, "a.sqfs", "-c", "xz", "-j", "1") as (process, expect):
        expect(rb"\r\[#* *\] +\d+% of 64\.4 MiB, [\d.]+ [KM]iB/s, [\w ]+ left\x1b\[K")
        process.send_signal(number)
        expect(rb"\r\x1b\[Ksqfsctl: error: [^\n]*canceled")
        assert process.wait(120) == -number
    assert os.listdir() == ["tree"]


def test_progress_of_a_pipe(tree):
    tar = run("tar", "-c", "tree").stdout
    with on_terminal("pack", "-", "a.sqfs", stdin=subprocess.PIPE) as (process, expect):
        expect(rb"\r0 B, 0 B/s\x1b\[K")
        process.communicate(tar, 120)
        expect(rb"\r\x1b\[Ka\.sqfs: ")
        assert process.returncode == 0


@pytest.mark.parametrize("files", [("tree", "-"), ("-", "a.sqfs")])
def test_a_terminal_is_neither_image_nor_tar(tree, files):
    with on_terminal("pack", *files) as (process, expect):
        expect(rb"is a terminal")
        assert process.wait(120) == 2


def test_the_manual_has_every_verb_and_flag_and_no_other():
    offered = set()
    for verb in verbs():
        assert re.search(rf"^\*{verb}\*", MANUAL, re.M), verb
        offered.update(flags(verb))
    assert {"--json", "--block-size", "--put", "--no-wait"} <= offered
    assert offered == set(re.findall(r"\*(--[a-z-]+)\*", MANUAL))


def test_the_manual_has_every_limit():
    header = (ROOT / "libsqfsd/base/limits.h").read_text()
    limits = re.findall(r"#define LIMIT_\w+ (?:\(1 << (\d+)\)|(\w+))", header)
    stated = re.findall(r"^:  (\d+)$", MANUAL.split("\n# LIMITS")[1].split("\n# ")[0], re.M)
    assert limits and stated[: len(limits)] == [
        str(1 << int(shift) if shift else int(n, 0)) for shift, n in limits
    ]


def complete_in_bash(line):
    script = """
        eval "$("$0" completion bash)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _sqfsctl
        echo "${COMPREPLY[@]}"
    """
    return run("bash", "-c", script, SQFSCTL, *line.split(" ")).stdout.decode().split()


def complete_in_fish(line):
    script = "$argv[1] completion fish | source; complete -C $argv[2]"
    lines = run("fish", "--no-config", "-c", script, SQFSCTL, line).stdout.decode().splitlines()
    return [line.split("\t")[0] for line in lines]


def complete_in_zsh(line):
    """zsh completes only in its line editor, so the script types the line into one, and a tab."""
    os.mkdir("functions")
    with open("functions/_sqfsctl", "wb") as file:
        sqfsctl("completion", "zsh", stdout=file)
    script = r"""
        zmodload zsh/zpty
        zpty editor zsh -fi
        zpty -w editor 'fpath=(functions $fpath); autoload compinit; compinit -uD'
        zpty -w editor 'compadd() { local m; builtin compadd -O m "$@"; print -l "" MATCH:$^m; }'
        zpty -w editor 'comppostfuncs=(finish); finish() { print; print FINI""SHED; }'
        zpty -w -n editor "$1"$'\t'
        zpty -r editor output '*FINISHED*'
        zpty -d editor
        print -r -- $output
    """
    output = run("zsh", "-fc", script, "zsh", line, timeout=120).stdout.decode()
    shutil.rmtree("functions")
    return set(re.findall(r"^MATCH:(\S+)", output, re.M))


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh, complete_in_fish])
def test_completion(complete, tmp_path, monkeypatch):
    shell = complete.__name__.split("_")[-1]
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", os.environ["XDG_CACHE_HOME"])

    assert sorted(complete("sqfsctl ")) == sorted(verbs())
    assert set(complete("sqfsctl help ")) == set(verbs())
    assert sorted(complete("sqfsctl repack --")) == sorted(flags("repack"))
    assert sorted(complete("sqfsctl pack -c lz")) == ["lz4", "lzma", "lzo"]
    assert list(complete("sqfsctl pack --preset s")) == ["small"]
