"""The clips that a system does worst on, and those on which two systems differ most."""

from collections.abc import Mapping, Sequence

from datamodules.clips import Clip
from divcap.metrics import score_clips

SHOWN = 3


class ClipScores:
    """Each system's scores for each clip. Only the first caption counts, since some systems write one."""

    def __init__(self, clips: Sequence[Clip], systems: Mapping[str, Mapping[str, Sequence[str]]]) -> None:
        self.cider: dict[str, dict[str, float]] = {}
        self._rouge: dict[str, dict[str, float]] = {}
        names = [clip.file_name for clip in clips]
        references = [clip.captions for clip in clips]
        for system, captions in systems.items():
            scores = score_clips([captions[name][:1] for name in names], references)
            self.cider[system] = dict(zip(names, scores["cider_d"].tolist(), strict=True))
            self._rouge[system] = dict(zip(names, scores["rouge_l"].tolist(), strict=True))

    def worst(self, system: str) -> list[str]:
        """The clips with the lowest CIDEr-D. Many clips score 0, so ROUGE-L breaks ties."""
        cider, rouge = self.cider[system], self._rouge[system]
        return sorted(cider, key=lambda clip: (cider[clip], rouge[clip]))[:SHOWN]

    def furthest_ahead(self, system: str, other: str) -> list[str]:
        leads = {clip: score - self.cider[other][clip] for clip, score in self.cider[system].items()}
        ahead = [clip for clip in leads if leads[clip] > 0]
        return sorted(ahead, key=lambda clip: -leads[clip])[:SHOWN]
