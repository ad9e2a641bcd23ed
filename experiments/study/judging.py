"""The judge's scores for many systems at once. They share many captions, and each is read only once."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from divcap.errors import DivcapError
from divcap.files.atomic import write_json
from divcap.messages import tell
from divcap.metrics import flaw_probabilities
from divcap.metrics.corpus import Captions, split_clips
from divcap.metrics.external.full import JUDGE_METRICS, unavailable_metrics
from divcap.metrics.judge.flaws import HEAD
from divcap.metrics.judge.quality import joined, meanings


def _judge(systems: Sequence[Captions], references: Captions) -> list[dict[str, float]]:
    """A system that is the references themselves has each caption judged against the others."""
    humans, *texts = (
        [list(map(" ".join, clip)) for clip in split_clips(each, "captions")]
        for each in (references, *systems)
    )
    captions, others, owners = [], [], []
    for clip, theirs in enumerate(humans):
        for system, text in enumerate(texts):
            for slot, caption in enumerate(text[clip]):
                captions.append(caption)
                rest = theirs[:slot] + theirs[slot + 1 :] if systems[system] is references else theirs
                others.append(rest or theirs)
                owners.append((system, clip, slot))
    flaws = flaw_probabilities(captions)
    quality, (system_of, clip_of, slot_of) = joined(meanings(captions, others), flaws), np.array(owners).T
    scores = []
    for ours in (system_of == system for system in range(len(systems))):
        by_clip = np.bincount(clip_of[ours], quality[ours]) / np.bincount(clip_of[ours])
        means = (flaws[ours].mean(), quality[ours & (slot_of == 0)].mean(), by_clip.mean())
        scores.append(dict(zip(JUDGE_METRICS, map(float, means), strict=True)))
    return scores


def judged(systems: Sequence[Captions], references: Captions, notes: Path) -> list[dict[str, float]]:
    """Judging takes minutes, so its scores are kept in `notes`, under a hash of all that decides them."""
    try:
        known = dict(json.loads(notes.read_bytes())) if notes.is_file() else {}
    except (ValueError, TypeError) as error:
        raise DivcapError(f"{notes}: damaged ({error}); delete it") from error
    keys = [
        hashlib.sha256(json.dumps([each, references]).encode() + HEAD.read_bytes()).hexdigest()
        for each in systems
    ]
    if new := {key: each for key, each in zip(keys, systems, strict=True) if key not in known}:
        if causes := unavailable_metrics(JUDGE_METRICS):
            tell(f"The captions are not judged for flaws: the judge {next(iter(causes.values()))}")
        else:
            known |= dict(zip(new, _judge(list(new.values()), references), strict=True))
            write_json(notes, known)
    return [known.get(key, {}) for key in keys]
