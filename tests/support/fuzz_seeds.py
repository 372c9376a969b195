# SPDX-License-Identifier: LGPL-2.1-or-later
"""The inputs that each fuzz target starts from. Run as a program: fuzz_seeds TARGET FOLDER."""

import sys
from pathlib import Path

from support import codec_seeds, input_seeds, journals, sample_images, seal_seeds, ubi_images, wrapper_seeds

# For each target that has seeds, a function that writes them into a folder.
WRITERS = {
    "action": lambda folder: input_seeds.write(input_seeds.ACTIONS, folder),
    "container": ubi_images.write_seeds,
    "encode-gzip": codec_seeds.write_encoder_seeds,
    "encode-lz4": codec_seeds.write_encoder_seeds,
    "encode-lzma": codec_seeds.write_encoder_seeds,
    "encode-lzo": codec_seeds.write_encoder_seeds,
    "encode-zstd": codec_seeds.write_encoder_seeds,
    "image": sample_images.write_seeds,
    "manifest": lambda folder: input_seeds.write(input_seeds.MANIFESTS, folder),
    "recipe": lambda folder: input_seeds.write(input_seeds.RECIPES, folder),
    "seal": seal_seeds.write,
    "staging": journals.write_seeds,
    "tar": lambda folder: input_seeds.write(input_seeds.tars(), folder),
    "wrapper": wrapper_seeds.write,
    "xz": codec_seeds.write_xz_seeds,
}

if __name__ == "__main__" and sys.argv[1] in WRITERS:
    WRITERS[sys.argv[1]](Path(sys.argv[2]))
