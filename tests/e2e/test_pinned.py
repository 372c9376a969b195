# SPDX-License-Identifier: LGPL-2.1-or-later
"""The exact bytes of images of fixed trees, so that no change to an encoder or the layout goes unseen.

After a change that is meant to alter them, `SQFSD_REPIN=1 ./dev test -n 0 tests/e2e/test_pinned.py`
rewrites the digests. The sizes beside them then show in the diff what was gained or lost.
"""

import json
import os

import pytest

from support.pins import CASES, LIBRARIES, PINS, TREES, digest, pack_case, pins, tar
from support.programs import run, sqfsctl


def pin(section, key, value):
    """The recorded value, which is first replaced if that was asked for."""
    recorded = pins()
    if "SQFSD_REPIN" in os.environ:
        recorded[section][key] = value
        PINS.write_text(json.dumps(recorded, indent=2, sort_keys=True) + "\n")
    return recorded[section][key]


def require_pinned_library(flags):
    """Our xz, lzma and lzo parsers write every byte themselves. All else passes through a library."""
    codec = flags[1]
    preset = flags[flags.index("--preset") + 1] if "--preset" in flags else "default"
    if codec == "none" or (codec in ("xz", "lzma", "lzo") and preset == "default"):
        return
    library = LIBRARIES[codec]
    version = run("pkg-config", "--modversion", library).stdout.decode().strip()
    pinned = pin("libraries", library, version)
    if version != pinned:
        pytest.skip(f"these bytes are pinned for {library} {pinned}, and this host has {version}")


@pytest.mark.parametrize("tree", TREES)
def test_the_fixed_trees_are_fixed(tree):
    assert digest(tar(tree)) == pin("trees", tree, digest(tar(tree)))


@pytest.mark.parametrize("case", CASES)
def test_an_image_has_its_pinned_bytes(tmp_path, case):
    require_pinned_library(case.split()[1:])

    found = pack_case(sqfsctl, case, tmp_path)

    assert found == pin("images", case, found)
