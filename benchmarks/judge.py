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


@dataclass(frozen=True)
class Pair:
    kind: str
    captions: list[str]
    """The preferred one first."""
    references: list[str]


def area_under_curve(flawed: Sequence[bool], scores: np.ndarray) -> float:
    """How often a flawed caption scores above a sound one."""
    mask = np.array(flawed)
    return float((np.sign(scores[mask, None] - scores[~mask]).mean() + 1) / 2)


def _plain(captions: Sequence[str]) -> list[str]:
    return [" ".join(split_words(caption)) for caption in captions]


def read_pairs(path: Path) -> list[Pair]:
    """Without those on which the votes tie."""
    return [
        Pair(kind[:2], _plain(pair[:2])[:: np.sign(sum(pair[-1]))], _plain(clip["references"]))
        for clip in json.loads(path.read_bytes())
        for kind, pair in clip.items()
        if kind[:2] in ("HC", "HI", "HM", "MM") and pair and sum(pair[-1])
    ]


def agreement(pairs: Sequence[Pair]) -> None:
    captions = [caption for pair in pairs for caption in pair.captions]
    # A human caption is not its own reference.
    references = [
        [each for each in pair.references if each != own] for pair in pairs for own in pair.captions
    ]
    machines = np.array([pair.kind == "MM" for pair in pairs])
    print(
        f"Agreement with people on all {len(pairs):,} pairs, and on the {machines.sum():,} of two machines:"
    )
    for name, scores in {
        "cider_d": score_clips([[caption] for caption in captions], references)["cider_d"],
        "sentence_similarity": score_similarity(captions, references)[1],
        "caption_quality": caption_quality(captions, references),
    }.items():
        right = scores[::2] > scores[1::2]
        print(f"  {name}: {right.sum()} pairs, {interval(right)}; {interval(right[machines])}")


def detection() -> None:
    rows = [row for row in read_labels("judge") if is_held_out(row.clip)]
    captions, flawed = [row.caption for row in rows], [row.flawed for row in rows]
    vocabulary = shipped_critic().vocabulary
    print(f"AUC on {len(rows):,} held-out captions, of which {np.mean(flawed):.1%} are labelled as flawed:")
    for name, scores in {
        "broken": np.array([is_broken(caption.split()) for caption in captions], float),
        "the judge": flaw_probabilities(captions),
        "the critic": flaw_chances(vocabulary.encode(captions, 40), vocabulary),
    }.items():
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
