"""Do a demo run's captions depend on the sound? `python -m benchmarks.grounding runs/demo`"""

import sys
from pathlib import Path

from benchmarks.scene_events import named_kinds, read_events
from divcap.errors import DivcapError
from divcap.metrics import score_captions
from experiments.runs import Run, open_run


def grounding(run: Run) -> dict[str, float]:
    """A clip's captions do not depend on its name, so moving them to the next clip is shuffling the audio."""
    data = run.data()
    clips = data.clips("test")
    events = read_events(data.folder, data.split_name("test"))
    sets = [run.predictions[clip.file_name] for clip in clips]
    is_present = []
    for clip, captions in zip(clips, sets, strict=True):
        for caption in captions:
            is_present += [kind in events[clip.file_name] for kind in named_kinds(caption)]
    references = [clip.captions for clip in clips]
    shuffled = sets[1:] + sets[:1]
    return {
        "named sounds present": sum(is_present) / max(1, len(is_present)),
        "cider_d": score_captions(sets, references, only=["cider_d"])["cider_d"],
        "with the audio shuffled": score_captions(shuffled, references, only=["cider_d"])["cider_d"],
    }


def main() -> None:
    try:
        run = open_run(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/demo"))
        runs = [run] if run.baseline is None else [run.baseline, run]
        for each in runs:
            figures = ", ".join(f"{key} {value:.3f}" for key, value in grounding(each).items())
            print(f"{each.name}: {figures}")
    except DivcapError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
