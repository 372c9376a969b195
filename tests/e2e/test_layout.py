# SPDX-License-Identifier: LGPL-2.1-or-later
"""The lint step's check of the layout, on a copy of the sources with one fault added."""

import shutil
import sys

import pytest

from support.programs import ROOT, run

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize(
    "name, text, saying",
    [
        ("libsqfsd/image/new.c", '#include "pack/pack.h"', "image may not use pack/pack.h"),
        ("libsqfsd/base/new.h", '#include "../codec/codec.h"', "base may not use codec/codec.h"),
        ("tools/sqfsctl/new.c", "#include <cache/cache.h>", "tools/sqfsctl may not use cache/cache.h"),
        ("libsqfsd/new/new.c", "", "does not list the folder new"),
        ("daemon/new.c", "struct Superblock {};", "Superblock names more than one type"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, saying):
    for folder in ("libsqfsd", "daemon", "tools", "man"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)

    [fault] = run(sys.executable, ROOT / "tests/check_layout.py", tmp_path, status=1).stderr.splitlines()

    assert saying in fault.decode()
