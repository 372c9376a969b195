# SPDX-License-Identifier: LGPL-2.1-or-later
"""Container images as a source: their forms, the choice among images, and the checks of their blobs."""

import gzip
import hashlib
import json
import os
import random
import shutil
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import oci
from support.oci import Layout, digest_of, encode, hex_of, needs_skopeo, needs_umoci, symlink, tagged
from support.oci_stacks import CAPABILITY
from support.originals import NOBODY
from support.programs import SQFSCTL, SQFSD, needs_root, run, sqfsctl, sqfsctl_error, sqfsctl_json
from support.repacking import in_scratch, text, write  # noqa: F401
from support.snapshots import kernel_snapshot
from support.sources import make_tar, make_tree, member

JSON_MAX = 4 << 20
LAYERS_MAX = 1024

NOISE = random.Random(1).randbytes(20_000)
TARS = [
    make_tar(member("etc/"), member("etc/gone", b"gone"), member("noise", NOISE)),
    make_tar(member("etc/.wh.gone"), member("etc/new", b"new")),
]


@pytest.fixture
def layout():
    return Layout(Path("layout"))


def saying(word):
    """The layers of an image that can be told from others."""
    return [make_tar(member("which", word.encode()))]


def cat(image, path):
    return run("rdsquashfs", "-c", path, image).stdout


def chosen(packer, source, *flags):
    packer.pack(source, *flags)
    return cat(packer.image, "which").decode()


def pack_json(source, *flags, **options):
    return sqfsctl_json("pack", "-f", "-c", "lz4", source, "out.sqfs", *flags, **options)


def saved(data, prefix="oci-archive", name="saved.tar"):
    Path(name).write_bytes(data)
    return f"{prefix}:{name}"


def fill_root(root):
    write(root / "etc/shadow", text(1, 700), 0o000)
    write(root / "usr/bin/ping", text(2, 300_000), 0o755)
    write(root / "usr/bin/su", text(3, 5000), 0o4755)
    for name in ("var/cache/a/b", "opt/file", "opt/folder/inner", f"home/{'é' * 100}/with space"):
        write(root / name, text(name, 900))
    os.link(root / "usr/bin/su", root / "usr/bin/su2")
    os.link(root / "usr/bin/su", root / "usr/bin/su3")
    (root / "bin").symlink_to("usr/bin")
    os.mknod(root / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    os.mknod(root / "disk", stat.S_IFBLK | 0o660, os.makedev(8, 1))
    os.mkfifo(root / "fifo")
    os.chown(root / "etc/shadow", 7, 42)
    os.setxattr(root / "usr/bin/ping", "security.capability", CAPABILITY)
    os.setxattr(root / "etc", "user.note", b"\0binary\xff")


def change_root(root):
    shutil.rmtree(root / "var/cache")
    shutil.rmtree(root / "opt/folder")
    for name in ("usr/bin/su", "opt/file", "bin"):
        (root / name).unlink()
    for name in ("opt/folder", "opt/file/inner", "bin/sh", "etc/shadow"):
        write(root / name, text(name, 1200), mtime=2000)
    os.chown(root / "home", 100_000, 100_000)
    (root / "home").chmod(0o2750)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A layout in which umoci has made every byte, tagged "v1"."""
    folder = tmp_path_factory.mktemp("umoci")
    image, bundle = f"{folder}/layout:v1", folder / "bundle"
    run("umoci", "init", "--layout", folder / "layout")
    run("umoci", "new", "--image", image)
    run("umoci", "unpack", "--image", image, bundle)
    for step in (fill_root, change_root):
        step(bundle / "rootfs")
        run("find", bundle / "rootfs", "-newermt", "2001-01-01", "-exec", "touch", "-hd@3000", "{}", "+")
        run("umoci", "repack", "--refresh-bundle", "--image", image, bundle)

    os.utime(write(folder / "inserted/file", text(4, 777)).parent, (4000, 4000))
    run("umoci", "insert", "--image", image, "--opaque", folder / "inserted", "/opt/file")
    run("umoci", "insert", "--image", image, "--whiteout", "/fifo")
    return folder / "layout"


@needs_root
@needs_umoci
def test_the_kernel_shows_what_umoci_unpacks(packer, made):
    tree = packer.tree(f"oci:{made}:v1")
    assert tree == oci.umoci_snapshot(made, "v1")
    assert packer.warnings == {}
    assert not {"usr/bin/su", "var/cache", "opt/file/inner", "fifo"} & tree.keys()
    assert tree["usr/bin/su2"] == tree["usr/bin/su3"]
    assert tree["usr/bin/ping"]["xattrs"] == {"security.capability": CAPABILITY}
    assert (tree["disk"]["device"], tree["home"]["uid"]) == ((8, 1), 100_000)


@needs_root
@needs_umoci
@needs_skopeo
@pytest.mark.slow
def test_every_form_of_skopeo_gives_the_same_bytes_to_root_and_to_a_user(packer, made, public):
    def copy(source, target, *flags):
        run("skopeo", "--tmpdir", public, "copy", "--quiet", *flags, source, target, timeout=60)
        return target

    original = f"oci:{made}:v1"
    plain = copy(original, "dir:plain", "--dest-decompress")
    sources = [
        copy(original, f"oci-archive:{public}/oci.tar:v1"),
        copy(original, f"docker-archive:{public}/docker.tar:example.org/app:v1"),
        copy(plain, f"oci:{public}/plain:v1", "--dest-oci-accept-uncompressed-layers"),
        copy(plain, f"oci:{public}/zstd:v1", "--dest-compress-format=zstd"),
    ]
    assert any(blob.read_bytes()[:4] == b"\x28\xb5\x2f\xfd" for blob in public.glob("zstd/blobs/*/*"))
    assert any(blob.read_bytes()[257:262] == b"ustar" for blob in public.glob("plain/blobs/*/*"))

    run("chmod", "-R", "a+rX", public)
    client, daemon = (shutil.copy(program, public) for program in (SQFSCTL, SQFSD))
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": public}
    environment = os.environ | {"SQFSD_DAEMON": daemon, "TMPDIR": str(public)}
    expected = packer.pack(original)
    for source in sources:
        assert packer.pack(source) == expected, source
        run(client, "pack", "--private", "-f", "-c", "lz4", source, "user.sqfs", env=environment, **user)
        assert (public / "user.sqfs").read_bytes() == expected, source


ARCHIVES = {
    "oci": ("oci-archive", lambda layout: layout.archive()),
    "old docker": ("docker-archive", lambda layout: oci.old_docker_save({"app:v1": TARS})),
    "new docker": ("docker-archive", lambda layout: layout.docker_save({"app:v1": layout.image(TARS, "")})),
    "containerd": ("docker-archive", lambda layout: layout.docker_save({"app:v1": layout.image(TARS)})),
    "new docker as oci": ("oci-archive", lambda layout: layout.docker_save({"app:v1": layout.image(TARS)})),
}


@pytest.mark.parametrize("form", ARCHIVES)
def test_an_archive_may_be_compressed_or_piped(packer, layout, form):
    expected = packer.pack(layout.publish(layout.image(TARS)))
    assert cat(packer.image, "noise") == NOISE
    prefix, make = ARCHIVES[form]
    archive = make(layout)
    for compress in oci.COMPRESSORS.values():
        data = compress(archive)
        assert packer.pack(saved(data, prefix)) == expected
        assert packer.pack(f"{prefix}:-", input=data) == expected


def test_a_layer_may_come_twice(packer, layout):
    """The old docker save makes the second a symlink."""
    tars = [*TARS, make_tar(member(".wh.noise")), TARS[0]]
    expected = packer.pack(layout.publish(layout.image(tars)))
    assert (cat(packer.image, "noise"), cat(packer.image, "etc/gone")) == (NOISE, b"gone")
    assert packer.pack(saved(oci.old_docker_save({"app:v1": tars}), "docker-archive")) == expected


def test_docker_s_media_types_are_understood(packer, layout):
    image = layout.image(TARS)
    expected, manifest = packer.pack(layout.publish(image)), layout.read(image)
    kind = "application/vnd.docker.{}".format
    image = layout.document(
        kind("distribution.manifest.v2+json"),
        config=manifest["config"] | {"mediaType": kind("container.image.v1+json")},
        layers=[layer | {"mediaType": kind("image.rootfs.diff.tar.gzip")} for layer in manifest["layers"]],
    )
    index = layout.document(kind("distribution.manifest.list.v2+json"), manifests=[image])
    assert packer.pack(layout.publish(index)) == expected


def test_a_gzip_layer_may_have_several_members(packer, layout):
    """As eStargz writes them."""
    expected = packer.pack(layout.publish(layout.image(TARS[:1])))
    pieces = b"".join(gzip.compress(TARS[0][start : start + 700]) for start in range(0, len(TARS[0]), 700))
    image = layout.manifest(oci.configuration(TARS[:1]), [layout.blob(oci.LAYER + "+gzip", pieces)])
    assert packer.pack(layout.publish(image)) == expected


@pytest.mark.parametrize("compression", oci.COMPRESSORS)
def test_a_verified_layer_needs_no_end_marker_but_all_its_data(packer, layout, compression):
    tar = make_tar(member("f", NOISE[:700]))
    for end in (512 + 700, 1536, 2048):
        packer.pack(layout.publish(layout.image([tar[:end]], compression)))
        assert cat(packer.image, "f") == NOISE[:700]
    for end in (300, 512 + 699):
        image = layout.image([tar[:end]], compression)
        packer.refuses(layout.publish(image), saying=hex_of(layout.read(image)["layers"][0])[:12])


def test_an_image_without_layers_is_empty(packer, layout):
    assert list(packer.tree(layout.publish(layout.image([])))) == ["."]


def test_a_path_that_exists_is_that_path(packer, layout):
    layout.publish(layout.image(saying("image")))
    write(Path("oci:layout/which"), b"directory")
    assert chosen(packer, "oci:layout") == "directory"
    assert chosen(packer, "oci:./layout") == "image"


@pytest.mark.parametrize("form", ["oci", "oci-archive", "old docker", "new docker"])
def test_tags_choose_and_are_listed(packer, layout, form):
    tags = ["app:v1", "app:v10", "other:v2"]
    images = {tag: layout.image(saying(tag)) for tag in tags}
    source = layout.publish(*(tagged(image, tag) for tag, image in images.items()))
    if form == "oci-archive":
        source = saved(layout.archive())
    elif form == "old docker":
        source = saved(oci.old_docker_save({tag: saying(tag) for tag in tags}), "docker-archive")
    elif form == "new docker":
        source = saved(layout.docker_save(images), "docker-archive")

    for tag in tags:
        assert chosen(packer, f"{source}:{tag}") == tag
    for choice in ("", ":app:v3"):
        message = packer.refuses(source + choice, saying=choice[1:])
        assert all(tag in message for tag in tags)


def test_two_tags_of_one_image_need_no_choice(packer, layout):
    image = layout.image(saying("one"))
    assert chosen(packer, layout.publish(tagged(image, "v1"), tagged(image, "latest"))) == "one"


PLATFORMS = ["linux/amd64", "linux/arm/v6", "linux/arm/v7", "linux/arm64/v8"]


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_platforms_choose_and_are_listed(packer, layout, depth):
    images = [layout.image(saying(platform), platform=platform) for platform in PLATFORMS]
    manifests = [*map(layout.attestation, images), *images]
    for _ in range(depth):
        manifests = [layout.index(*manifests)]
    source = layout.publish(*(tagged(manifest, "v1") for manifest in manifests))

    for platform, image in zip(PLATFORMS, images, strict=True):
        assert pack_json(f"{source}:v1", "--platform", platform)["manifest_digest"] == image["digest"]
        assert cat("out.sqfs", "which").decode() == platform
    assert chosen(packer, source, "--platform", "linux/arm64") == "linux/arm64/v8"
    for flags in ([], ["--platform", "linux/s390x"], ["--platform", "windows/amd64"]):
        message = packer.refuses(source, *flags, saying="linux/amd64")
        assert all(name.removesuffix("/v8") in message for name in PLATFORMS) and "unknown" not in message
    assert "linux/arm/v7" in packer.refuses(source, "--platform", "linux/arm", saying="linux/arm/v6")


def test_an_attestation_is_no_second_image(packer, layout):
    image = layout.image(saying("real"))
    assert chosen(packer, layout.publish(layout.index(layout.attestation(image), image))) == "real"


def test_the_only_platform_that_was_saved_is_taken(packer, layout):
    absent, present = (layout.image(saying(name), platform=name) for name in ("linux/amd64", "linux/s390x"))
    source = layout.publish(layout.index(absent, present))
    layout.path(absent).unlink()
    assert chosen(packer, source) == "linux/s390x"
    packer.refuses(source, "--platform", "linux/amd64", saying=hex_of(absent))


def test_the_configuration_gives_the_platform_where_the_index_does_not(packer, layout):
    image = layout.image(saying("arm"), platform="linux/arm64")
    del image["platform"]
    old = saved(oci.old_docker_save({"app:v1": saying("amd")}), "docker-archive")
    assert chosen(packer, layout.publish(image), "--platform", "linux/arm64") == "arm"
    packer.refuses(layout.source, "--platform", "linux/amd64", saying="linux/arm64")
    packer.refuses(old, "--platform", "linux/arm64", saying="linux/amd64")


@pytest.mark.parametrize("platform", ["linux", "linux/", "/amd64", "a/b/c/d"])
def test_a_malformed_platform_is_refused(layout, platform):
    source = layout.publish(layout.image(TARS))
    done = sqfsctl("pack", source, "out.sqfs", "--platform", platform, status=None)
    assert done.returncode in (1, 2) and platform.encode() in done.stderr


@pytest.mark.parametrize("flags", [["--platform", "linux/amd64"], ["--oci-config", "config.json"]])
def test_options_for_container_images_are_not_ignored_elsewhere(flags):
    done = sqfsctl("pack", make_tree(Path("tree"), "f"), "out.sqfs", *flags, status=None)
    assert done.returncode in (1, 2) and flags[0].encode() in done.stderr


def test_digests_are_reported_and_the_configuration_is_stored(layout):
    image = layout.image(TARS)
    config = layout.read(image)["config"]
    sources = {
        layout.publish(layout.index(image)): image["digest"],
        saved(layout.archive()): image["digest"],
        saved(oci.old_docker_save({"app:v1": TARS}), "docker-archive", "old.tar"): None,
        saved(layout.docker_save({"app:v1": image}), "docker-archive", "new.tar"): image["digest"],
    }
    for source, manifest_digest in sources.items():
        result = pack_json(source, "--oci-config", "/.oci/config.json")
        assert (result.get("manifest_digest"), result["config_digest"]) == (
            manifest_digest,
            config["digest"],
        )
        assert cat("out.sqfs", ".oci/config.json") == layout.path(config).read_bytes()
    assert not {"manifest_digest", "config_digest"} & pack_json("old.tar").keys()

    pack_json(layout.source, "--oci-config", "etc/new")
    entry = kernel_snapshot("out.sqfs")["etc/new"]
    assert (entry["sha256"], entry["mode"], entry["uid"]) == (hex_of(config), stat.S_IFREG | 0o644, 0)


def test_packing_an_image_as_files_warns(packer, layout):
    layout.publish(layout.image(TARS))
    for source, prefix in (
        (layout.folder, "oci:"),
        (layout.archive(), "oci-archive:"),
        (oci.old_docker_save({"app:v1": TARS}), "docker-archive:"),
        (layout.docker_save({"app:v1": layout.image(TARS)}), "-archive:"),
    ):
        packer.pack(source)
        assert prefix in json.dumps(packer.warnings["container-image"])
    assert b"oci:" in sqfsctl("pack", layout.folder, "out.sqfs").stderr

    packer.pack(make_tree(Path("site"), "manifest.json", "index.json", "deeper/oci-layout"))
    assert packer.warnings == {}


def test_a_recipe_means_the_same_as_the_command(packer, layout):
    images = [layout.image(saying(platform), platform=platform) for platform in PLATFORMS]
    layout.publish(tagged(layout.index(*images), "v1"), tagged(images[0], "v2"))
    Path("top.tar").write_bytes(TARS[0])
    flags = ["--platform", "linux/arm/v7", "--oci-config", "config.json", "--layer", "top.tar"]
    expected = packer.pack("oci:layout:v1", *flags)
    assert (cat(packer.image, "which"), cat(packer.image, "noise")) == (b"linux/arm/v7", NOISE)

    keys = "Output=out.sqfs\nCompressor=lz4\nPlatform=linux/arm/v7\nOciConfig=config.json\nLayer=top.tar\n"
    for source in (layout.source, saved(layout.archive())):
        recipe = write(Path("image.conf"), f"[Image]\nSource={source}:v1\n{keys}".encode()).resolve()
        sqfsctl("build", recipe, cwd="/")
        assert Path("out.sqfs").read_bytes() == expected
        Path("out.sqfs").unlink()


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "early bit": lambda data: flip(data, 5),  # in gzip's header, where its own checksum does not reach
    "middle bit": lambda data: flip(data, len(data) // 2),
    "last bit": lambda data: flip(data, len(data) - 1),
    "truncated": lambda data: data[:-1],
    "emptied": lambda data: b"",
    "longer": lambda data: data + b"\n",
}


@pytest.fixture
def parts(layout):
    """An image with every kind of blob. Nothing remains of its lowest layer."""
    tars = [make_tar(member("brief", NOISE)), *TARS, make_tar(member(".wh.brief"), member("f", NOISE))]
    compressions = ["+gzip", "", "+zstd", "+gzip"]
    layers = [
        layout.blob(oci.LAYER + kind, oci.COMPRESSORS[kind](tar))
        for kind, tar in zip(compressions, tars, strict=True)
    ]
    manifest = layout.manifest(oci.configuration(tars), layers)
    index = layout.index(manifest)
    layout.publish(index)
    blobs = dict(zip(["dead", "plain", "zstd", "gzip"], layers, strict=True))
    blobs |= {"index": index, "manifest": manifest, "config": layout.read(manifest)["config"]}
    return SimpleNamespace(tars=tars, layers=layers, blobs=blobs)


@pytest.mark.parametrize("blob", ["index", "manifest", "config", "dead", "plain", "zstd", "gzip"])
def test_a_damaged_or_missing_blob_is_named(packer, layout, parts, blob):
    packer.pack(layout.source)
    path = layout.path(parts.blobs[blob])
    whole = path.read_bytes()
    for damage in DAMAGE.values():
        path.write_bytes(damage(whole))
        packer.refuses(layout.source, saying=path.name)
    path.write_bytes(DAMAGE["middle bit"](whole))
    packer.refuses(saved(layout.archive()), saying=path.name)

    path.unlink()
    packer.refuses(layout.source, saying=path.name)
    packer.refuses(saved(layout.archive()), saying=path.name)
    os.mkfifo(path)
    packer.refuses(layout.source, saying=path.name, timeout=20)


def test_a_failure_leaves_the_old_image_and_nothing_else(layout, parts):
    old = write(Path("out/image.sqfs"), b"old")
    path = layout.path(parts.blobs["plain"])
    path.write_bytes(flip(path.read_bytes(), 5000))
    assert path.name in sqfsctl_error("pack", "-f", layout.source, old)
    assert (list(old.parent.iterdir()), old.read_bytes()) == ([old], b"old")


def with_descriptor(layout, parts, blob, **fields):
    """The source of the same image, in which one blob is described otherwise."""
    manifest, descriptor = parts.blobs["manifest"], parts.blobs[blob] | fields
    if blob == "manifest":
        return layout.publish(descriptor)
    if blob == "config":
        return layout.publish(layout.changed(manifest, config=descriptor))
    layers = [descriptor if layer is parts.blobs[blob] else layer for layer in parts.layers]
    return layout.publish(layout.changed(manifest, layers=layers))


@pytest.mark.parametrize("blob", ["manifest", "config", "plain", "gzip"])
def test_a_wrong_size_is_refused(packer, layout, parts, blob):
    size = parts.blobs[blob]["size"]
    for wrong in (size - 1, size + 1, 0, size + (1 << 32)):
        packer.refuses(with_descriptor(layout, parts, blob, size=wrong), saying=hex_of(parts.blobs[blob]))
    for wrong in (-1, str(size), None, 1e30):
        packer.refuses(with_descriptor(layout, parts, blob, size=wrong), saying="size")


@pytest.mark.parametrize("blob", ["manifest", "config", "gzip"])
def test_a_digest_is_no_path(packer, layout, parts, blob):
    """The right bytes lie wherever these lead."""
    right = hex_of(parts.blobs[blob])
    for path in ("x", f"blobs/sha256/{right.upper()}", f"blobs/sha256/{right[:63]}", right):
        shutil.copy(layout.path(parts.blobs[blob]), layout.folder / path)
    for digest in (
        "sha256:../../x",
        f"sha256:{'./' * 28}..//../x",
        f"..:{right}",
        f"sha256:{right.upper()}",
        f"sha256:{right[:63]}",
        right,
        "",
    ):
        packer.refuses(with_descriptor(layout, parts, blob, digest=digest), saying="no digest")
    packer.refuses(with_descriptor(layout, parts, blob, digest=f"sha256:{right}\0"), saying="JSON")


def test_a_sha512_digest_is_checked_too(packer, layout, parts):
    data = layout.path(parts.blobs["plain"]).read_bytes()
    right, wrong = (hashlib.sha512(data + more).hexdigest() for more in (b"", b"other"))
    for name in (right, wrong):
        write(layout.folder / "blobs/sha512" / name, data)
    expected = packer.pack(layout.source)
    assert packer.pack(with_descriptor(layout, parts, "plain", digest=f"sha512:{right}")) == expected
    packer.refuses(with_descriptor(layout, parts, "plain", digest=f"sha512:{wrong}"), saying=wrong)


@pytest.mark.parametrize("number", range(4))
def test_a_wrong_diff_id_is_refused(packer, layout, parts, number):
    config = oci.configuration(parts.tars)
    config["rootfs"]["diff_ids"][number] = digest_of(b"other")
    source = layout.publish(layout.manifest(config, parts.layers))
    packer.refuses(source, saying=hex_of(parts.layers[number]))


def test_each_layer_needs_one_diff_id(packer, layout, parts):
    for tars in (parts.tars[:-1], parts.tars * 2):
        packer.refuses(
            layout.publish(layout.manifest(oci.configuration(tars), parts.layers)), saying="layers"
        )


def test_an_encrypted_layer_is_refused(packer, layout, parts):
    source = with_descriptor(layout, parts, "gzip", mediaType=oci.LAYER + "+gzip+encrypted")
    packer.refuses(source, saying="encrypted")


def test_an_artifact_is_no_image(packer, layout):
    config = layout.blob("application/vnd.cncf.helm.config.v1+json", encode({"name": "chart"}))
    chart = layout.blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", gzip.compress(TARS[0]))
    packer.refuses(
        layout.publish(layout.document(oci.MANIFEST, config=config, layers=[chart])), saying="layout"
    )


def test_the_old_docker_save_is_checked_through_its_configuration(packer):
    files = oci.old_docker_files({"app:v1": TARS})
    (listed,) = json.loads(files["manifest.json"][1])
    config, layer = listed["Config"], listed["Layers"][0]

    def refuses(name, *replacement):
        kept = [entry for key, entry in files.items() if key != name]
        packer.refuses(saved(make_tar(*kept, *replacement), "docker-archive"), saying=name[:64])

    refuses(layer, member(layer, flip(TARS[0], 5000)))
    refuses(layer, member(layer, TARS[1]))
    refuses(config, member(config, files[config][1].replace(b"amd64", b"arm64")))
    refuses(layer)
    refuses(config)
    refuses("manifest.json")

    # A symlink leads to other members only.
    outside = write(Path("outside.tar").resolve(), TARS[0])
    for target in (str(outside), "../outside.tar", "layer.tar"):
        refuses(layer, symlink(layer, target))


@pytest.mark.parametrize(
    "data",
    [b"", b"{", b"[]", b"null", b'{"manifests": 1}', b'{"manifests": [1]}', b"[" * 100_000, b"\xff\xfe"],
    ids=lambda data: repr(data[:20]),
)
def test_a_malformed_index_is_refused(packer, layout, data):
    (layout.folder / "index.json").write_bytes(data)
    packer.refuses(layout.source, saying="layout")


@pytest.mark.parametrize("fields", [{"layers": {}}, {"layers": [7]}, {"config": None}, {"config": []}])
def test_a_malformed_manifest_is_refused(packer, layout, fields):
    manifest = layout.changed(layout.image(TARS), **fields)
    packer.refuses(layout.publish(manifest), saying="layout")


def test_what_holds_no_image_is_refused(packer, layout):
    packer.refuses(layout.publish(), saying="no container image")
    packer.refuses("oci:absent", saying="absent")
    packer.refuses(f"oci:{make_tree(Path('tree'), 'f')}", saying="tree")
    packer.refuses(saved(TARS[0]), saying="saved.tar")
    packer.refuses(saved(NOISE, "docker-archive"), saying="saved.tar")
    layout.publish(layout.image(TARS))
    packer.refuses(saved(layout.archive()[:15_000]), saying="saved.tar")


def test_a_tag_cannot_steer_the_terminal(packer, layout):
    source = layout.publish(*(tagged(layout.image(saying(tag)), tag) for tag in ("one", "\x1b[2Jtwo")))
    assert "\x1b" not in packer.refuses(source, saying="two")


def test_json_is_read_up_to_its_limit(packer, layout):
    image = layout.image(saying("read"))
    manifest = layout.path(image).read_bytes()
    assert chosen(packer, layout.publish(layout.blob(oci.MANIFEST, manifest.ljust(JSON_MAX)))) == "read"
    packer.refuses(layout.publish(layout.blob(oci.MANIFEST, manifest.ljust(JSON_MAX + 1))), saying="limit")

    (layout.folder / "index.json").write_bytes(encode({"manifests": [image]}).ljust(JSON_MAX + 1))
    packer.refuses(layout.source, saying="limit")


@pytest.mark.slow
def test_layers_are_read_up_to_their_limit(packer, layout):
    """Under the usual limit on open files, which is no higher."""
    tars = [make_tar(member(f"f{n}", b"%d" % n))[:2048] for n in range(LAYERS_MAX + 1)]
    for compression in ("", "+gzip"):
        source = layout.publish(layout.image(tars[:-1], compression))
        run("prlimit", "--nofile=1024:4096", SQFSCTL, "pack", "-f", source, "out.sqfs")
        assert len(run("rdsquashfs", "-l", "/", "out.sqfs").stdout.splitlines()) == LAYERS_MAX
        assert cat("out.sqfs", "f1023") == b"1023"
    packer.refuses(layout.publish(layout.image(tars)), saying=str(LAYERS_MAX))


def test_indexes_are_followed_up_to_their_limits(packer, layout):
    def nested(depth, width):
        index = layout.image(saying("deep"))
        for _ in range(depth):
            index = layout.index(*[index] * width)
        return layout.publish(index)

    assert chosen(packer, nested(7, 1)) == chosen(packer, nested(1, 1000)) == "deep"
    packer.refuses(nested(9, 1), saying=" 8")
    packer.refuses(nested(4, 1000), saying="1024", timeout=20)  # lists one image 10^12 times
