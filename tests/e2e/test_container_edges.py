# SPDX-License-Identifier: LGPL-2.1-or-later
"""Container images as particular savers and builders write them, and layers that are costly to apply."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import oci
from support.programs import SQFSCTL, run
from support.sources import make_tar, member


@pytest.fixture
def layout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return oci.Layout(Path("layout"))


def saying(word):
    return [make_tar(member("which", word.encode()))]


def chosen(packer, source, *flags):
    packer.pack(source, *flags)
    return run("unsquashfs", "-cat", packer.image, "which").stdout.decode()


def test_a_layer_s_type_may_be_empty(packer, layout):
    tars = saying("image")
    manifest = layout.manifest(oci.configuration(tars), [layout.blob("", tars[0])])
    assert chosen(packer, layout.publish(manifest)) == "image"


def test_a_configuration_may_hold_a_nul_but_a_digest_may_not(packer, layout):
    tars = saying("image")
    layers = [layout.blob(oci.LAYER, tars[0])]
    manifest = layout.manifest(oci.configuration(tars) | {"history": [{"created_by": "tr \0 x"}]}, layers)
    assert chosen(packer, layout.publish(manifest)) == "image"
    packer.refuses(layout.publish(manifest | {"digest": manifest["digest"] + "\0x"}), saying="digest")


def test_one_image_in_two_compressions_needs_no_choice(packer, layout):
    first, second = (layout.image(saying("image"), compression) for compression in ("+gzip", "+zstd"))
    source = layout.publish(layout.index(first, second))
    assert chosen(packer, source) == "image"
    layout.path(layout.read(first)["layers"][0]).unlink()
    assert chosen(packer, source) == "image"


def test_the_digests_that_an_error_lists_choose_in_a_nested_index(packer, layout):
    images = {word: layout.image(saying(word)) for word in ("one", "two")}
    source = layout.publish(oci.tagged(layout.index(*images.values()), "both"))
    for word, image in images.items():
        packer.refuses(source, saying=image["digest"])
        assert chosen(packer, f"{source}:{image['digest']}") == word
    packer.refuses(f"{source}:{oci.digest_of(b'')}", saying="has no image named")


def test_a_signature_that_cosign_saved_is_no_second_image(packer, layout):
    payload = layout.blob("application/vnd.dev.cosign.simplesigning.v1+json", b"{}")
    signature = layout.manifest(oci.configuration([b"{}"], "/"), [payload])
    assert chosen(packer, layout.publish(layout.image(saying("image")), signature)) == "image"


def test_an_image_that_docker_left_out_of_the_index_counts(packer, layout):
    images = {f"{word}:1": layout.image(saying(word)) for word in ("one", "two")}
    layout.docker_save(images)
    source = layout.publish(*(oci.tagged(images["one:1"], tag) for tag in ("one:1", "one:2")))
    packer.refuses(source, saying="several images")
    assert chosen(packer, f"{source}:two:1") == "two"


def test_a_configuration_without_a_digest_for_a_name_tells_images_apart(packer, layout):
    def archive(*images):
        files, listed = [], []
        for word, tags in images:
            tars = saying(word)
            files += [member(f"{word}.json", oci.encode(oci.configuration(tars))), member(word, tars[0])]
            listed.append({"Config": f"{word}.json", "RepoTags": tags, "Layers": [word]})
        Path("saved.tar").write_bytes(make_tar(*files, member("manifest.json", oci.encode(listed))))
        return "docker-archive:saved.tar"

    assert chosen(packer, archive(("one", ["app:1", "app:latest"]))) == "one"
    packer.refuses(archive(("one", []), ("two", [])), saying="several images")


@oci.needs_skopeo
def test_skopeo_s_chunked_zstd_is_read_and_its_dir_format_is_explained(packer, layout):
    """Older versions drop what follows the end marker, which breaks the digest. This tar has none."""
    source = layout.publish(layout.image([saying("image")[0][:2048]]))
    copy = ("skopeo", "--insecure-policy", "copy", source)
    run(*copy, "oci:chunked", "--dest-compress-format=zstd:chunked")
    assert any(b"gnulinux" in blob.read_bytes().lower() for blob in Path("chunked/blobs/sha256").iterdir())
    assert packer.pack("oci:chunked") == packer.pack(source)

    run(*copy, "dir:folder")
    packer.refuses("docker-archive:folder", saying="skopeo copy dir:")


def test_a_path_may_hold_a_colon_after_the_name_of_another(packer, layout):
    layout.publish(layout.image(saying("short")))
    longer = oci.Layout(Path("layout:2/image"))
    longer.publish(oci.tagged(longer.image(saying("long")), "app:1"))
    assert chosen(packer, longer.source) == chosen(packer, f"{longer.source}:app:1") == "long"
    packer.refuses("oci:", saying="no path")


def test_a_blob_behind_a_broken_symlink_does_not_choose_the_other_platform(packer, layout):
    images = [layout.image(saying(name), platform=f"linux/{name}") for name in ("amd64", "arm64")]
    source = layout.publish(*images)
    blob = layout.path(layout.read(images[0])["layers"][0])
    blob.rename("elsewhere")
    blob.symlink_to(Path("elsewhere").absolute())
    assert chosen(packer, source, "--platform=linux/amd64") == "amd64"

    os.unlink("elsewhere")
    packer.refuses(source, saying="several platforms")
    packer.refuses(source, "--platform=linux/amd64", saying=f"{blob.name} is a symlink")


@pytest.mark.slow
def test_a_cancel_ends_a_layer_of_slow_paths(layout):
    """Uncanceled, it would take minutes and then fail at the last member."""
    links = [oci.symlink(f"l{i}", "d/../" * 800 + f"l{i + 1}") for i in range(39)]
    head = make_tar(member("d/"), *links, member("l39/")).rstrip(b"\0")
    head += bytes(-len(head) % 512)
    files = member("l0/f")[0].tobuf() * 100_000
    Path("layer.tar").write_bytes(head + files + make_tar(member("l0/f/below")))
    os.mkdir("empty")

    with subprocess.Popen(
        [SQFSCTL, "pack", "empty", "out", "--layer=layer.tar"], stderr=subprocess.PIPE
    ) as client:
        try:
            time.sleep(1)
            client.send_signal(signal.SIGINT)
            assert b"canceled" in client.communicate(timeout=20)[1]
        finally:
            client.kill()
