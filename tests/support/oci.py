# SPDX-License-Identifier: LGPL-2.1-or-later
"""Writes container images as their specifications describe them, and asks umoci what they hold."""

import gzip
import hashlib
import json
import shutil
import tarfile
import tempfile
import time

import pytest

from support.programs import run
from support.snapshots import snapshot
from support.sources import make_tar, member

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar"
TAG = "org.opencontainers.image.ref.name"

COMPRESSORS = {
    "": bytes,
    "+gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "+zstd": lambda data: run("zstd", "-1", input=data).stdout,
}

needs_umoci = pytest.mark.skipif(not shutil.which("umoci"), reason="umoci is not installed")
needs_skopeo = pytest.mark.skipif(not shutil.which("skopeo"), reason="skopeo is not installed")


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def hex_of(descriptor):
    return descriptor["digest"].partition(":")[2]


def encode(document):
    return json.dumps(document).encode()


def symlink(name, target, **fields):
    return member(name, type=tarfile.SYMTYPE, linkname=target, **{"mode": 0o777, **fields})


def xattrs(values):
    """As the pax_headers of a member."""
    return {f"SCHILY.xattr.{name}": value.decode(errors="surrogateescape") for name, value in values.items()}


def platform_of(text):
    return dict(zip(("os", "architecture", "variant"), text.split("/"), strict=False))


def configuration(tars, platform="linux/amd64"):
    diff_ids = [digest_of(tar) for tar in tars]
    return {**platform_of(platform), "config": {}, "rootfs": {"type": "layers", "diff_ids": diff_ids}}


def tagged(descriptor, tag):
    return {**descriptor, "annotations": {TAG: tag}}


class Layout:
    """An image layout. Each method that stores something returns its descriptor."""

    def __init__(self, folder):
        self.folder = folder
        self.source = f"oci:{folder}"
        (folder / "blobs/sha256").mkdir(parents=True)
        (folder / "oci-layout").write_bytes(encode({"imageLayoutVersion": "1.0.0"}))

    def path(self, descriptor):
        return self.folder / "blobs/sha256" / hex_of(descriptor)

    def read(self, descriptor):
        return json.loads(self.path(descriptor).read_bytes())

    def blob(self, media_type, data):
        descriptor = {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}
        self.path(descriptor).write_bytes(data)
        return descriptor

    def document(self, media_type, **fields):
        return self.blob(media_type, encode({"schemaVersion": 2, "mediaType": media_type, **fields}))

    def manifest(self, config, layers):
        return self.document(MANIFEST, config=self.blob(CONFIG, encode(config)), layers=layers)

    def image(self, tars, compression="+gzip", platform="linux/amd64"):
        layers = [self.blob(LAYER + compression, COMPRESSORS[compression](tar)) for tar in tars]
        return {**self.manifest(configuration(tars, platform), layers), "platform": platform_of(platform)}

    def changed(self, descriptor, **fields):
        """A copy of a document, with other values."""
        return self.blob(descriptor["mediaType"], encode(self.read(descriptor) | fields))

    def index(self, *manifests):
        return self.document(INDEX, manifests=manifests)

    def attestation(self, subject):
        """As BuildKit stores one: a manifest for no platform, whose layer is not a tar."""
        statement = encode({"_type": "https://in-toto.io/Statement/v0.1", "subject": [subject["digest"]]})
        layers = [self.blob("application/vnd.in-toto+json", statement)]
        return {
            **self.manifest(configuration([statement], "unknown/unknown"), layers),
            "platform": platform_of("unknown/unknown"),
            "annotations": {
                "vnd.docker.reference.type": "attestation-manifest",
                "vnd.docker.reference.digest": subject["digest"],
            },
        }

    def publish(self, *manifests):
        """Writes index.json, and returns the source that names the layout."""
        (self.folder / "index.json").write_bytes(encode({"schemaVersion": 2, "manifests": manifests}))
        return self.source

    def archive(self):
        return run("tar", "--sort=name", "-C", self.folder, "-cf", "-", ".").stdout

    def docker_save(self, tags):
        """As Docker 25 and later save: a layout with manifest.json beside it. `tags` names manifests."""
        listed, manifests = [], []
        for tag, descriptor in tags.items():
            manifest = self.read(descriptor)
            config, *layers = (
                f"blobs/sha256/{hex_of(blob)}" for blob in (manifest["config"], *manifest["layers"])
            )
            listed.append({"Config": config, "RepoTags": [tag], "Layers": layers})
            names = {"io.containerd.image.name": f"docker.io/library/{tag}", TAG: tag.partition(":")[2]}
            manifests.append({**descriptor, "annotations": names})
        self.publish(*manifests)
        (self.folder / "manifest.json").write_bytes(encode(listed))
        return self.archive()


def old_docker_files(tags):
    """The members that Docker before 25 saves, by name. `tags` names lists of tars.

    Each layer has a folder, named for its place in the stack. A tar that was saved already is a symlink.
    """
    members, listed, saved = [], [], {}
    for tag, tars in tags.items():
        paths = []
        for tar in tars:
            folder = hashlib.sha256(encode([tag, paths])).hexdigest()
            path = f"{folder}/layer.tar"
            first = saved.setdefault(tar, path)
            members += [
                member(f"{folder}/"),
                member(f"{folder}/VERSION", b"1.0"),
                member(f"{folder}/json", encode({"id": folder})),
                member(path, tar) if first == path else symlink(path, f"../{first}"),
            ]
            paths.append(path)
        config = encode(configuration(tars))
        name = f"{hashlib.sha256(config).hexdigest()}.json"
        members.append(member(name, config))
        listed.append({"Config": name, "RepoTags": [tag], "Layers": paths})
    members += [member("manifest.json", encode(listed)), member("repositories", b"{}")]
    return {info.name: (info, data) for info, data in sorted(members, key=lambda entry: entry[0].name)}


def old_docker_save(tags):
    return make_tar(*old_docker_files(tags).values())


def umoci_snapshot(folder, tag, directory_times=None):
    """What `umoci unpack` gives.

    It leaves the current time on a directory that no member describes, on that one's parent, and on one
    that a whiteout above it has emptied. Those get theirs from `directory_times`, or 0.
    """
    started = time.time() - 2
    with tempfile.TemporaryDirectory() as scratch:
        run("umoci", "unpack", "--image", f"{folder}:{tag}", f"{scratch}/bundle")
        tree = snapshot(f"{scratch}/bundle/rootfs")
    for name, entry in tree.items():
        if "first_name" not in entry and entry["mtime"] >= started:
            entry["mtime"] = (directory_times or {}).get(name, 0)
    return tree
