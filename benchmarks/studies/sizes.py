# SPDX-License-Identifier: LGPL-2.1-or-later
"""What each codec, preset and level gives."""

from .. import plots
from ..bench import Bench
from ..tools import CODECS, Settings
from .peers import judge_size, judge_speed

# What the peers use when no level is given.
PEER_LEVELS = {"gzip": 9, "zstd": 15, "xz": 6, "lzma": 5, "lzo": 8}
COMPRESSORS = [codec for codec in CODECS if codec != "none"]


def levels(bench: Bench) -> None:
    """Packing with --level set to the peers' own default"""
    for codec in bench.codecs(list(PEER_LEVELS)):
        ours = bench.pack(Settings(codec, level=PEER_LEVELS[codec]), bench.sources()[0])
        peers = bench.peer_packs(Settings(codec))
        judge_speed(bench, ours, peers, 1)
        judge_size(bench, ours, peers, 0.001)


def small(bench: Bench) -> None:
    """--preset small against the peers' best settings"""
    for codec in bench.codecs(COMPRESSORS):
        settings = Settings(codec, preset="small")
        judge_size(bench, bench.pack(settings, bench.sources()[0]), bench.peer_packs(settings), -0.01)


def size(bench: Bench) -> None:
    """Each codec and preset, against the uncompressed image and the tar"""
    source = bench.sources()[0]
    plain, tar = bench.pack(Settings("none"), source).output_bytes, bench.corpus.tar.stat().st_size
    rows = []
    series: dict[str, list[tuple[float, float]]] = {}
    for codec in bench.codecs(COMPRESSORS):
        for preset in ("fast", None, "small"):
            result = bench.pack(Settings(codec, preset=preset), source)
            stored = result.output_bytes
            rows.append(
                [
                    codec,
                    preset or "default",
                    f"{result.seconds:.2f}",
                    f"{stored / 1e6:.2f}",
                    f"{stored / plain:.1%}",
                    f"{stored / tar:.1%}",
                ]
            )
            series.setdefault(codec, []).append((result.seconds, stored / 1e6))
    bench.results.table(
        ["Codec", "Preset", "Seconds", "MB", "Of the uncompressed image", "Of the tar"], rows
    )
    plots.curves(
        bench.results.figure("size"), series, ("seconds: fast, default, small", "image, MB"), joined=True
    )
