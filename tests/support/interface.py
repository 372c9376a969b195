# SPDX-License-Identifier: LGPL-2.1-or-later
"""Finds out from the outside what the programs offer.

Each observer yields facts: pairs of a subject and something that is true of it. They are worded so that an
addition to the product only adds facts, while a removal or a change takes one away.
"""

import json
import os
import re
import tarfile
from pathlib import Path
from xml.etree import ElementTree

from support import firmware, oci
from support.buses import Refused, opened
from support.programs import BUILD, CODECS, ROOT, SQFSD, run, sqfsctl
from support.sources import make_tar, member

FRONT_ENDS = ["mksquashfs", "sqfstar", "unsquashfs", "tar2sqfs", "sqfs2tar"]
FRONT_ENDS += ["gensquashfs", "rdsquashfs", "sqfsdiff", "sqfscat"]
METHODS = ["Pack", "Unpack", "Repack", "Verify"]
NUMBERS = [-1, 0, 1, 4, 8, 15, 0o777, 1024, 4096, 1 << 20, 2**32 - 2, 2**32 - 1, 2**63 - 1]

# JSON members whose values are names that programs compare.
NAMED = {"kind", "state", "daemon", "code", "type", "change", "aspects", "flags", "wrapper", "compressor"}


def verb_flags():
    for verb in re.findall(r"^  ([a-z]+) ", sqfsctl("--help").stdout.decode(), re.M):
        text = sqfsctl(verb, "--help").stdout.decode()
        words = []
        for letter, name, value, choices in re.findall(
            r"^  (?:(-\w), |    )(--\S+)( \S+)?.*?(?::\n +(.*))?$", text, re.M
        ):
            for spelling in filter(None, [name, letter]):
                words += [spelling, *(choices.split()[:1] or ["1"] if value else [])]
            yield f"sqfsctl {verb}", name + ("=" if value else "")
            if letter:
                yield f"sqfsctl {verb}", f"{letter} is {name}"
            yield from ((f"sqfsctl {verb} {name}", choice) for choice in choices.split())
        # The parser must know all that the help lists.
        sqfsctl(verb, *words)


def front_end_flags():
    for name in FRONT_ENDS:
        program = BUILD / "tools/compat" / name
        text = run(program, "-h").stdout.decode()
        for line in re.findall(r"^[\t ]*(-.*)", text.replace(", -", " -"), re.M):
            value = "" if line.split()[-1].startswith("-") else line.split()[-1]
            for word in line.removesuffix(value).split():
                for spelling in (re.sub(r"\[.*", "", word), re.sub(r"[][]", "", word)):
                    yield name, spelling + ("=" if value else "")
            if value.islower():
                yield from ((f"{name} {line.split()[0]}", choice) for choice in value.split("|"))


def front_end_codecs():
    commands = ["mksquashfs - out -tar -noappend -comp {}", "sqfstar -force -comp {} out"]
    commands += ["tar2sqfs -f -c {} out", "unsquashfs -l out", "sqfs2tar out"]
    for codec in CODECS:
        for command in commands:
            name, *words = command.format(codec).split()
            run(BUILD / "tools/compat" / name, *words, input=Path("source.tar").read_bytes())
            yield f"{name} compressors", codec


# Values that no help lists.
FRONT_END_COMMANDS = """
    tar2sqfs -f out -c xz -X level=1,lc=1,lp=1,pb=1,extreme,dictsize=50%,x86 -B 4096
    tar2sqfs -f out -c gzip -X level=3,window=12
    tar2sqfs -f out -c lz4 -X hc
    tar2sqfs -f out -c lzo -X algorithm=lzo1x_1
    sqfstar -force -comp lzo -Xalgorithm lzo1x_999 -force-uid root -root-mode 700 out
    sqfstar -force -comp xz -Xbcj x86,arm -Xdict-size 50% out
    mksquashfs - out -tar -noappend -comp xz -b 64K -Xdict-size 32K -offset 1K
"""


def front_end_values():
    for command in map(str.strip, FRONT_END_COMMANDS.strip().splitlines()):
        name, *words = command.split()
        run(BUILD / "tools/compat" / name, *words, input=Path("source.tar").read_bytes())
        yield command, "works"


def flags():
    """A flag that takes a value ends in "="."""
    yield from verb_flags()
    yield from front_end_flags()
    yield from front_end_codecs()
    yield from front_end_values()
    for name, value in re.findall(r"(--\w+)( [A-Z]+\b)?", run(SQFSD, "--help").stdout.decode()):
        yield "sqfsd", name + ("=" if value else "")


def members(value, path=""):
    """Each member's path with its type, or with its value where that is a name."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from members(inner, f"{path}.{name}")
    elif isinstance(value, list):
        yield f"{path} array"
        for inner in value:
            yield from members(inner, f"{path}[]")
    elif path == ".io_error":
        yield path  # null or a string, as the host has it
    elif isinstance(value, str):
        yield f"{path} {json.dumps(value) if path.split('.')[-1].strip('[]') in NAMED else 'string'}"
    else:
        yield f"{path} {'null' if value is None else 'boolean' if isinstance(value, bool) else 'number'}"


def answer(command, **options):
    verb, *words = command.split()
    done = sqfsctl(verb, "--json", *words, status=None, **options)
    result = json.loads(done.stdout)
    yield from ((command, fact) for fact in [f"exits {done.returncode}", *members(result)])
    return result


def make_odd_inputs():
    """Beside the inputs of a release and its image.sqfs, in the working directory."""
    image = Path("image.sqfs").read_bytes()
    Path("damaged.sqfs").write_bytes(image[:120] + bytes(8) + image[128:])
    Path("firmware.bin").write_bytes(firmware.uimage(image))
    Path("unknown.bin").write_bytes(b"head" * 64 + image + b"tail" * 64)
    odd = make_tar(
        member("caf\udce9", b"\xff", mtime=-1),
        member("text/"),
        member("small", b"other\n"),
        member("noise", b"shorter"),
        member("link", type=tarfile.SYMTYPE, linkname="other"),
        member("dev/console", type=tarfile.CHRTYPE, devmajor=9, devminor=9),
    )
    Path("odd.tar").write_bytes(odd)
    make_layout()


def make_layout():
    layout = oci.Layout(Path("layout"))
    layout.publish(oci.tagged(layout.image([Path("source.tar").read_bytes()]), "one"))
    Path("layer.tar").write_bytes(make_tar(member(".wh.copy"), member("added", b"added\n")))


COMMANDS = """
    pack source.tar new.sqfs -b 128KiB --cache-dir cache --cache-size 1g --owner 1:2 --keep-unchanged
    pack source.tar new.sqfs
    pack odd.tar odd.sqfs
    pack odd.tar strict.sqfs --strict
    pack missing new.sqfs -f
    pack --no-such-flag
    build plain.conf
    unpack image.sqfs out text
    unpack image.sqfs out.tar --tar
    repack image.sqfs edited.sqfs --put excludes:/text --remove copy --overlay source.tar --max-size 1M
    repack firmware.bin bare.sqfs --image-only --offset 64
    repack firmware.bin new.bin --replace-image new.sqfs
    verify image.sqfs
    verify damaged.sqfs
    ls -R image.sqfs
    ls odd.sqfs
    ls image.sqfs missing
    cat image.sqfs small
    cat image.sqfs noise
    info image.sqfs
    diff image.sqfs image.sqfs
    diff --times image.sqfs odd.sqfs
    diff image.sqfs new.sqfs
    scan image.sqfs
    scan firmware.bin
    scan unknown.bin
    scan source.tar
    cache --cache-dir cache
    cache clear --cache-dir cache
    status
    pack oci:layout:one container.sqfs --layer layer.tar --oci-config config
    pack layout blobs.sqfs
    pack source.tar sealed.raw --verity
    verify sealed.raw
    repack sealed.raw disk.raw --ddi --remove copy
    pack odd.tar sealed.raw -f --dry-run
    pack odd.tar sealed.raw -f
    build plain.conf --dry-run
    repack firmware.bin new.bin -f --remove copy --dry-run
    du -a image.sqfs
    diff -u image.sqfs container.sqfs
    help pack
"""


def json_members(bus):
    make_odd_inputs()
    for command in COMMANDS.strip().splitlines():
        yield from answer(command.strip())

    reader, writer = os.pipe()
    with bus.daemon("--user"), open(reader), open(writer, "w"):
        yield from answer("pack --user --no-wait source.tar first.sqfs")
        yield from answer("wait --user 1")
        yield from answer("pack --user --no-wait - second.sqfs", stdin=reader)
        yield from answer("cancel --user 2")
        yield from answer("wait --user 2")
        yield from answer("wait --user 3")
        yield from answer("jobs --user")


def mount_members():
    os.mkdir("point")
    try:
        yield from answer("mount image.sqfs point")
    finally:
        run("fusermount3", "-u", "point")


def writable_mount_members():
    os.mkdir("point")
    try:
        yield from answer("mount --writable image.sqfs point")
        Path("point/new").write_text("new\n")
        yield from answer("unmount point")
    finally:
        run("fusermount3", "-uq", "point", status=None)


def introspect(client, path):
    xml = client.call(path, "org.freedesktop.DBus.Introspectable.Introspect")[0]
    for interface in ElementTree.fromstring(xml).findall("interface"):
        for item in interface if interface.get("name").startswith("io.sqfsd1") else []:
            arguments = [f"{arg.get('direction', 'out')} {arg.get('type')}" for arg in item.findall("arg")]
            details = filter(None, [item.get("type"), item.get("access"), *arguments])
            if item.tag != "annotation":
                yield interface.get("name"), f"{item.tag} {item.get('name')}({', '.join(details)})"


def refusal(call, *arguments):
    try:
        call(*arguments)
    except Refused as refused:
        return refused.args[0]
    return "nothing"


def start(client, method, source, output, name=b"", options=None):
    if method == "Verify":
        return client.manager(method, "ha{sv}", source, options or {})[1]
    return client.submit(method, source, output, name, options)


def option_keys(client, file, unusable):
    """The bus has no list of them, so this tries each word that the manuals set in bold. The input is
    unusable, which the daemon says only after it has accepted the options: no job starts."""
    manual = (ROOT / "man/io.sqfsd1.5.scd").read_text()
    words = {choice for subject, choice in verb_flags() if " --" in subject}
    words |= {"inodes", "ids", "data", "fragments", "xattrs"}
    samples = {
        "b": [True],
        "x": NUMBERS,
        "s": sorted(words),
        "(uu)": [(1, 2)],
        "ay": [b"a"],
        "aay": [[b"a"]],
        "(hay)": [(file, b"a")],
        "a(hay)": [[(file, b"a")]],
        "a(hayay)": [[(file, b"a", b"b")]],
    }

    def verdict(method, key, *variant):
        return refusal(start, client, method, unusable, unusable, b"", {key: variant}).split(".")[-1]

    for key in set(re.findall(r"\*([a-z-]+)\*", manual)):
        methods = [method for method in METHODS if verdict(method, key, "d", 0.0) != "UnknownOption"]
        yield from ((f"option {key}", method) for method in methods)
        for signature, values in samples.items() if methods else []:
            taken = [v for v in values if verdict(methods[0], key, signature, v) == "BadDescriptor"]
            if taken:
                yield f"option {key}", f"type {signature}"
                yield from (
                    (f"option {key}", f"takes {value}") for value in taken if signature in ("x", "s")
                )
                break


def outcome(client, subject, job):
    status = client.call(job, "io.sqfsd1.Job.Wait", "t", 2**64 - 1)[0]
    yield from (("Wait", f"{key} {signature}") for key, (signature, _) in status.items())
    yield from ((subject, f"{key} {status[key][1]}".strip()) for key in ("Kind", "State", "ErrorName"))
    # Which figures a writer has reached when it fails is no promise.
    if status["State"][1] == "done" or status["Kind"][1] == "verify":
        yield from ((subject, f"figure {name}") for name in status["Figures"][1])
    yield from ((subject, f"warning {kind}") for kind, *_ in status["Warnings"][1])


JOBS = [
    ("Pack", "source.tar", ".", "packed", {}),
    ("Pack", "source.tar", ".", "image.sqfs", {}),
    ("Pack", "source.tar", "/dev/full", "", {}),
    ("Pack", "source.tar", ".", "never", {"compressor": ("s", "gzip"), "level": ("x", 99)}),
    ("Pack", "odd.tar", ".", "odd", {}),
    ("Pack", "odd.tar", ".", "never", {"strict": ("b", True)}),
    ("Unpack", "image.sqfs", "out", "", {"paths": ("aay", [b"small"])}),
    ("Unpack", "image.sqfs", ".", "out.tar", {"tar": ("b", True)}),
    ("Repack", "image.sqfs", ".", "edited", {"remove": ("aay", [b"small"])}),
    ("Repack", "image.sqfs", ".", "never", {"remove": ("aay", [b"missing"])}),
    ("Verify", "image.sqfs", ".", "", {}),
    ("Verify", "damaged.sqfs", ".", "", {}),
]


def job_results(client):
    os.mkdir("out")
    for method, source, output, name, options in JOBS:
        mode = os.O_RDONLY if os.path.isdir(output) else os.O_WRONLY
        with opened(source) as source_fd, opened(output, mode) as output_fd:
            job = start(client, method, source_fd, output_fd, name.encode(), options)
        yield from outcome(client, " ".join([method, source, name or output, *options]), job)

    reader, writer = os.pipe()
    with open(reader), open(writer, "w"), opened(".") as folder:
        job = client.submit("Pack", reader, folder, b"never")
        yield "a call past a limit", refusal(client.submit, "Pack", reader, folder, b"never")
        client.cancel(job)
        yield from outcome(client, "a canceled job", job)
    yield from introspect(client, job)
    yield from (("ListJobs", f"{key} {kind}") for key, (kind, _) in client.manager("ListJobs")[0][0].items())


def bus_members(bus):
    make_odd_inputs()
    with (
        bus.daemon("--user", MaxJobs=1),
        bus.client() as client,
        opened("excludes") as file,
        opened(".", os.O_PATH) as folder,
    ):
        yield from introspect(client, "/io/sqfsd1")
        yield from option_keys(client, file, folder)
        yield from job_results(client)
        for subject, *call in [
            ("an unknown option", client.submit, "Pack", file, folder, b"a", {"?": ("b", True)}),
            ("a wrong type", client.submit, "Pack", file, folder, b"a", {"force": ("x", 1)}),
            ("a wrong descriptor", client.submit, "Pack", folder, folder, b"a"),
            ("a wrong name", client.submit, "Pack", file, folder, b".."),
            ("an unknown job", client.manager, "GetJob", "t", 999),
        ]:
            yield subject, refusal(*call)

    # Some errors take a race or a crash to provoke. For those it must do that the daemon holds the name.
    for name in re.findall(rb"io\.sqfsd1\.Error\.(\w+)", SQFSD.read_bytes()):
        yield "errors", name.decode()
