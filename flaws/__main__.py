"""Retrains the judge's head or the flaw critic, in place. DATA holds `clotho/` and `audiocaps/`."""

import argparse
import sys
from pathlib import Path

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.judge.flaws import HEAD
from divcap.models.flaw_critic import WEIGHTS
from flaws.critic import pretrained, save_critic, teach_flaws
from flaws.judge import fit_head
from flaws.labels import human_clips, is_held_out, read_labels


def train_judge(data: Path) -> None:
    rows = [row for row in read_labels("judge") if not is_held_out(row.clip)]
    # Human captions count as sound. Without them, the judge takes unfamiliar words for flaws.
    clotho, audiocaps = human_clips(data, validation=True)
    clips = clotho[:400] + audiocaps[:300]
    human = [clip.captions[0] for clip in clips if not is_held_out(clip.file_name)]
    captions = [row.caption for row in rows] + human
    flawed = [row.flawed for row in rows] + [False] * len(human)
    fit_head(captions, flawed, HEAD)


def train_critic(data: Path) -> None:
    clotho, audiocaps = human_clips(data, validation=False)
    # Clotho has far fewer captions than AudioCaps, so it is read twice.
    human = [caption for clip in clotho + clotho + audiocaps for caption in clip.captions]
    critic = pretrained(human)
    rows = read_labels("critic")
    teach_flaws(critic, [row.caption for row in rows], np.array([row.flawed for row in rows]), human)
    save_critic(critic, WEIGHTS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m flaws", description=__doc__)
    parser.add_argument("network", choices=["judge", "critic"])
    parser.add_argument("data", type=Path, metavar="DATA")
    options = parser.parse_args()
    train = train_judge if options.network == "judge" else train_critic
    try:
        train(options.data)
    except DivcapError as error:
        sys.exit(str(error))
