"""How well the judge and the flaw critic find flaws, and how often metrics prefer what people prefer.

    python -m benchmarks.judge VOTES

VOTES is `audiocaps_eval.json` or `clotho_eval.json`, from the branch experiment-code of blmoistawinde/fense.
It needs `divcap install-metrics caption_quality`.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.real_recordings import interval
from divcap.errors import DivcapError
from divcap.metrics import caption_quality, flaw_probabilities, is_broken, score_clips
from divcap.metrics.external.sentences import score_similarity
from divcap.models.flaw_critic import flaw_chances, shipped_critic
from divcap.text.words import split_words
from flaws.labels import is_held_out, read_labels

_KINDS = ("HC", "HI", "HM", "MM")
"""Two human captions that are both correct, or one incorrect; a human's and a machine's; two machines'."""


@dataclass(frozen=True)
class VotedPair:
    kind: str
    preferred: str
    other: str
    references: list[str]


def area_under_curve(flawed: Sequence[bool], scores: np.ndarray) -> float:
    """How often a flawed caption scores above a sound one. A tie counts half."""
    is_flawed = np.array(flawed)
    margins = scores[is_flawed, None] - scores[~is_flawed]
    return float(np.mean(margins > 0) + np.mean(margins == 0) / 2)


def _plain(captions: Sequence[str]) -> list[str]:
    return [" ".join(split_words(caption)) for caption in captions]


def read_pairs(path: Path) -> list[VotedPair]:
    """Without those on which the votes tie."""
    pairs = []
    for clip in json.loads(path.read_bytes()):
        for key, entry in clip.items():
            kind = key[:2]
            if kind not in _KINDS or not entry:
                continue
            # The two captions come first, and the votes last: +1 for the first caption, -1 for the second.
            first, second = _plain(entry[:2])
            votes = sum(entry[-1])
            if votes > 0:
                pairs.append(VotedPair(kind, first, second, _plain(clip["references"])))
            elif votes < 0:
                pairs.append(VotedPair(kind, second, first, _plain(clip["references"])))
    return pairs


def agreement(pairs: Sequence[VotedPair]) -> None:
    captions = []
    references = []
    for pair in pairs:
        for caption in (pair.preferred, pair.other):
            captions.append(caption)
            # A human caption is not its own reference.
            references.append([reference for reference in pair.references if reference != caption])
    machines = np.array([pair.kind == "MM" for pair in pairs])
    print(
        f"Agreement with people on all {len(pairs):,} pairs, and on the {machines.sum():,} of two machines:"
    )
    metrics = {
        "cider_d": score_clips([[caption] for caption in captions], references)["cider_d"],
        "sentence_similarity": score_similarity(captions, references)[1],
        "caption_quality": caption_quality(captions, references),
    }
    for name, scores in metrics.items():
        agrees = scores[::2] > scores[1::2]
        print(f"  {name}: {agrees.sum()} pairs, {interval(agrees)}; {interval(agrees[machines])}")


def detection() -> None:
    rows = [row for row in read_labels("judge") if is_held_out(row.clip)]
    captions = [row.caption for row in rows]
    flawed = [row.flawed for row in rows]
    vocabulary = shipped_critic().vocabulary
    print(f"AUC on {len(rows):,} held-out captions, of which {np.mean(flawed):.1%} are labelled as flawed:")
    detectors = {
        "broken": np.array([is_broken(caption.split()) for caption in captions], float),
        "the judge": flaw_probabilities(captions),
        "the critic": flaw_chances(vocabulary.encode(captions, 40), vocabulary),
    }
    for name, scores in detectors.items():
        print(f"  {name}: {area_under_curve(flawed, scores):.3f}, with a mean of {scores.mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("votes", type=Path, metavar="VOTES")
    try:
        agreement(read_pairs(parser.parse_args().votes))
        detection()
    except (DivcapError, OSError) as error:
        sys.exit(str(error))
