# SPDX-License-Identifier: LGPL-2.1-or-later
"""io.sqfsd1(5), as a client that is not ours meets it."""

import errno
import os
import re
import sys
from xml.etree import ElementTree

import pytest
from jeepney import HeaderFields, MatchRule, message_bus

from support.buses import Refused, eventually, opened, plain, small_tree
from support.programs import ROOT, needs_root, run, sqfsctl

MANUAL = ROOT / "man/io.sqfsd1.5.scd"


@pytest.fixture
def client(bus):
    with bus.daemon("--user"), bus.client() as client:
        yield client


@pytest.fixture
def tree(tmp_path):
    return small_tree(tmp_path / "tree")


@pytest.fixture
def fds(tree, tmp_path):
    """A descriptor of each kind."""
    file = tree / "sub/file2"
    reader, writer = os.pipe()
    fds = {
        "tree": os.open(tree, os.O_RDONLY),
        "folder": os.open(tmp_path, os.O_RDONLY),
        "tree path": os.open(tree, os.O_PATH),
        "file": os.open(file, os.O_RDONLY),
        "file path": os.open(file, os.O_PATH),
        "written file": os.open(file, os.O_WRONLY),
        "reader": reader,
        "writer": writer,
        "event": os.eventfd(0),
    }
    yield fds
    for fd in fds.values():
        os.close(fd)


def refusal(call, *arguments):
    with pytest.raises(Refused) as caught:
        call(*arguments)
    return caught.value.args[0].removeprefix("io.sqfsd1.Error.")


def test_the_manuals_example_packs_an_image(client, tree, tmp_path):
    example = re.search(r"```\n(import .*?)```", MANUAL.read_text(), re.S)[1].replace("\\\\", "\\")
    output = run(sys.executable, "-c", example, tree, tmp_path / "theirs").stdout
    sqfsctl("pack", "--private", "-c", "xz", tree, tmp_path / "ours")
    assert (tmp_path / "theirs").read_bytes() == (tmp_path / "ours").read_bytes()
    assert output.endswith(b"%d bytes\n" % (tmp_path / "ours").stat().st_size)
    assert client.status()["JobsDone"] == 1


def test_progress_can_be_followed(client, fds, tmp_path):
    (tmp_path / "large").write_bytes(os.urandom(4 << 20))
    tar = run("tar", "-C", tmp_path, "-c", "large").stdout
    reader, writer = os.pipe()
    job = client.submit("Pack", reader, fds["folder"], b"out", {"compressor": ("s", "lz4")})
    os.close(reader)

    with open(writer, "wb") as pipe:
        pipe.write(tar[: 3 << 20])
        pipe.flush()
        halfway = eventually(lambda: (status := client.wait(job, 1000))["BytesDone"] and status)
        assert halfway["State"] == "running"
        pipe.write(tar[3 << 20 :])

    result = client.wait(job)
    assert (result["State"], result["ErrorName"]) == ("done", "")
    assert halfway["BytesDone"] < result["BytesDone"]
    assert result["Figures"]["image_bytes"] == (tmp_path / "out").stat().st_size
    assert (
        plain(client.call(job, "org.freedesktop.DBus.Properties.GetAll", "s", "io.sqfsd1.Job")[0]) == result
    )
    assert client.manager("GetJob", "t", result["Id"]) == (job,)


def test_bad_calls_get_named_errors(client, fds):
    for error, options in [
        ("UnknownOption", {"colour": ("s", "red")}),
        ("UnknownOption", {"tar": ("b", True)}),
        ("InvalidOption", {"level": ("s", "3")}),
        ("InvalidOption", {"prefix": ("s", "usr")}),
        ("InvalidOption", {"compressor": ("s", "rar")}),
        ("InvalidOption", {"block-size": ("x", 1000)}),
        ("InvalidOption", {"exclude": ("aay", [b"a\0b"])}),
        ("BadDescriptor", {"manifest": ("a(hay)", [(fds["file path"], b"m")])}),
    ]:
        assert refusal(client.submit, "Pack", fds["tree"], fds["folder"], b"x", options) == error, options

    for error, method, source, output, name in [
        ("BadDescriptor", "Pack", "tree path", "folder", b"x"),
        ("BadDescriptor", "Pack", "writer", "folder", b"x"),
        ("BadDescriptor", "Pack", "event", "folder", b"x"),
        ("BadDescriptor", "Pack", "tree", "written file", b"x"),
        ("BadDescriptor", "Pack", "tree", "folder", b""),
        ("BadDescriptor", "Pack", "tree", "file", b""),
        ("BadDescriptor", "Unpack", "file path", "folder", b""),
        ("BadDescriptor", "Unpack", "reader", "folder", b""),
        ("BadDescriptor", "Unpack", "file", "writer", b""),
        ("BadDescriptor", "Repack", "tree", "folder", b"x"),
        ("BadDescriptor", "Repack", "written file", "folder", b"x"),
        ("InvalidName", "Unpack", "file", "folder", b"x"),
        *(("InvalidName", "Pack", "tree", "folder", bad) for bad in (b"..", b"\xff/b", b"a\0b", b"x" * 256)),
    ]:
        assert refusal(client.submit, method, fds[source], fds[output], name) == error, (
            source,
            output,
            name,
        )

    assert refusal(client.manager, "Verify", "ha{sv}", fds["tree"], {}) == "BadDescriptor"
    assert refusal(client.manager, "Pack", "ss", "a", "b") == "org.freedesktop.DBus.Error.InvalidArgs"
    assert refusal(client.manager, "GetJob", "t", 1) == "NoSuchJob"
    assert refusal(client.wait, "/io/sqfsd1/job/1") == "org.freedesktop.DBus.Error.UnknownObject"
    assert client.jobs() == []


def test_a_failure_has_a_name_and_reaches_only_its_client(bus, client, fds, tmp_path):
    name = b"caf\xe9\x1b[0m"
    (tmp_path / os.fsdecode(name)).touch()
    rule = MatchRule(type="signal", interface="io.sqfsd1.Job")

    with bus.client() as other, other.connection.filter(rule) as overheard:
        other.connection.send_and_get_reply(message_bus.AddMatch(rule))
        with client.connection.filter(rule) as signals:
            job = client.submit("Pack", fds["tree"], fds["folder"], name)
            result = client.wait(job)
            signal = client.connection.recv_until_filtered(signals, timeout=60)
        other.status()
        assert not overheard

    assert (result["State"], result["ErrorName"]) == ("failed", "io.sqfsd1.Error.Exists")
    assert (result["Errno"], result["Output"]) == (errno.EEXIST, name)
    assert r"caf\xe9\x1b[0m" in result["ErrorMessage"]
    assert signal.header.fields[HeaderFields.path] == job
    assert signal.body == ("failed", result["ErrorName"], result["ErrorMessage"])


def test_a_job_dies_with_its_client_unless_it_is_detached(bus, client, fds):
    with bus.client() as leaving:
        attached = leaving.submit("Pack", fds["reader"], fds["folder"], b"a")
        detached = leaving.submit("Pack", fds["reader"], fds["folder"], b"b", {"detach": ("b", True)})

    assert client.wait(attached)["State"] == "canceled"
    assert client.wait(detached, 1000)["State"] == "running"
    client.cancel(detached)
    assert client.wait(detached)["ErrorName"] == "io.sqfsd1.Error.Canceled"


def test_a_closed_pipe_fails_one_job(client, fds):
    reader, writer = os.pipe()
    os.close(reader)
    job = client.submit("Pack", fds["tree"], writer)
    os.close(writer)
    assert client.wait(job)["Errno"] == errno.EPIPE
    assert client.wait(client.submit("Pack", fds["tree"], fds["folder"], b"x"))["State"] == "done"


def test_members_go_side_by_side_into_the_root(client, fds, tree, tmp_path):
    for folder in ("x", "y"):
        (tree / folder).mkdir()
        (tree / folder / "name").write_text(folder)

    job = client.submit(
        "Pack", fds["tree"], fds["folder"], b"out", {"members": ("aay", [b"x/name", b"y/name"])}
    )
    assert client.wait(job)["State"] == "done"
    assert sqfsctl("ls", tmp_path / "out").stdout.split() == [b"name", b"name_1"]
    assert sqfsctl("cat", tmp_path / "out", "name_1").stdout == b"y"


def members(xml):
    return {
        (interface.get("name"), member.tag, member.get("name"), member.get("type")): [
            (arg.get("name"), arg.get("type"), arg.get("direction")) for arg in member.findall("arg")
        ]
        for interface in ElementTree.fromstring(xml).findall("interface")
        for member in interface
        if interface.get("name").startswith("io.sqfsd1") and member.tag != "annotation"
    }


def test_the_xml_and_the_manual_describe_the_daemon(client, fds):
    live = {}
    with opened("/dev/null", os.O_WRONLY) as null:
        job = client.submit("Pack", fds["tree"], null)
    for path in ("/io/sqfsd1", job):
        live |= members(client.call(path, "org.freedesktop.DBus.Introspectable.Introspect")[0])
    assert live == members((ROOT / "systemd/service/io.sqfsd1.xml").read_text())

    sources = "".join(path.read_text() for path in (ROOT / "libsqfsd").rglob("*.[ch]"))
    names = {name for _, _, name, _ in live}
    names |= set(re.findall(r'"io\.sqfsd1\.Error\.(\w+)"', sources))
    names |= set(re.findall(r'\{ "([a-z-]+)", OPTION_', sources))
    names |= set(re.findall(r'report_add_figure\([^,]+,\s*"(\w+)"', sources))
    assert {name for name in names if f"*{name}*" not in MANUAL.read_text()} == set()


@needs_root
@pytest.mark.parametrize("target", ["{hidden}/image", "absolute/image", "relative"])
def test_a_link_is_followed_in_the_clients_mounts(bus, tree, tmp_path, target):
    """The daemon has a folder of its own at the same path, as PrivateTmp= gives it."""
    hidden, links = tmp_path / "hidden", tmp_path / "links"
    hidden.mkdir()
    links.mkdir()
    (links / "absolute").symlink_to(hidden)
    (links / "relative").symlink_to("../links//absolute/image")
    (links / "output").symlink_to(target.format(hidden=hidden))
    (links / "loop").symlink_to(links / "loop")
    sandbox = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', hidden]

    with (
        bus.daemon(wrapper=sandbox),
        bus.client() as client,
        opened(tree) as source,
        opened(links) as folder,
    ):
        assert client.wait(client.submit("Pack", source, folder, b"output"))["State"] == "done"
        assert client.wait(client.submit("Pack", source, folder, b"loop"))["Errno"] == errno.ELOOP
    assert b"sub/file3" in run("unsquashfs", "-l", hidden / "image").stdout
    assert (links / "output").is_symlink()
