"""Lays out AudioSet's VGGish features and WavCaps' captions as a table that `divcap run table` reads.

python -m benchmarks.vggish SOURCE FOLDER

SOURCE holds `captions.csv` (file_name, caption, split) and `frames.npz`, whose `frames` are every clip's
(seconds, 128) bytes joined in the table's order, and whose `lengths` are each clip's seconds.
"""

import argparse
from pathlib import Path

import numpy as np

from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file, write_bytes
from divcap.tables import read_captions

LARGEST_VALUE = 2.0
"""Google clipped the whitened features to ±2 before it stored them as bytes."""


def dequantised(stored: np.ndarray) -> np.ndarray:
    return (stored / 255 * 2 * LARGEST_VALUE - LARGEST_VALUE).astype(np.float32)


def write_frames(source: Path, folder: Path) -> int:
    """Writes `captions.csv` and one `.npy` array for each clip, and returns the number of clips."""
    table = source / "captions.csv"
    names = [clip.file_name for clip in read_captions(table)]
    with np.load(source / "frames.npz") as arrays:
        frames = dequantised(arrays["frames"])
        lengths = arrays["lengths"]
    if len(lengths) != len(names) or lengths.sum() != len(frames):
        raise DivcapError(f"{source / 'frames.npz'}: does not hold the {len(names):,} clips of {table}")
    for name, clip in zip(names, np.split(frames, lengths.cumsum()[:-1]), strict=True):
        with atomic_file(folder / name) as draft:
            np.save(draft, clip)
    write_bytes(folder / "captions.csv", table.read_bytes())
    return len(names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    try:
        clips = write_frames(options.source, options.folder)
    except (DivcapError, OSError) as error:
        parser.exit(1, f"{error}\n")
    print(f"{clips:,} clips are in {options.folder}")


if __name__ == "__main__":
    main()
