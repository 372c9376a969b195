# SPDX-License-Identifier: LGPL-2.1-or-later
"""What sealing an image costs."""

import shutil
from functools import partial
from pathlib import Path

from ..bench import Bench, remove
from ..process import Unavailable, Usage, measure, run
from ..tools import OURS, Settings

TARGET = 0.05
TURNS = 9  # the target is smaller than the difference between two runs of one command


def check_tree(image: Path) -> None:
    veritysetup = shutil.which("veritysetup") or shutil.which("veritysetup", path="/usr/sbin:/sbin")
    if not veritysetup:
        raise Unavailable("veritysetup is not installed")
    root_hash = image.with_suffix(".roothash").read_text().strip()
    run(veritysetup, "verify", image, image.with_suffix(".verity"), root_hash)


def verity(bench: Bench) -> None:
    """The time that --verity adds to a zstd pack"""
    source, folder = bench.sources()[0], bench.scratch / "verity"
    plain, sealed = Settings("zstd"), Settings("zstd", flags=("--verity",))
    images = {plain: folder / "plain.raw", sealed: folder / "sealed.raw"}

    def once(settings: Settings) -> Usage:
        for path in folder.glob(f"{images[settings].stem}.*"):
            remove(path)
        return measure(bench.tools.pack(OURS, bench.corpus, source, settings, images[settings]), memory=True)

    folder.mkdir()
    try:
        turns = bench.take_turns({(OURS, str(side)): partial(once, side) for side in images}, TURNS)
        check_tree(images[sealed])
        for image in images.values():
            bench.image_check(bench.corpus)(image)
        before, after = (
            bench.record(OURS, f"pack {side}, {source}", turns[OURS, str(side)], image)
            for side, image in images.items()
        )
    finally:
        remove(folder)

    bench.results.note(f"The CPU time changes by {after.cpu_seconds / before.cpu_seconds - 1:+.1%}.")
    bench.results.at_most(f"{after.case}: added time", after.seconds / before.seconds - 1, TARGET, "{:+.1%}")
