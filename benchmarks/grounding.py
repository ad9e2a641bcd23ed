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
    clips, events = data.clips("test"), read_events(data.folder, data.split_name("test"))
    captions = [run.predictions[clip.file_name] for clip in clips]
    present = [
        kind in events[clip.file_name]
        for clip, own in zip(clips, captions, strict=True)
        for caption in own
        for kind in named_kinds(caption)
    ]
    references = [clip.captions for clip in clips]
    true, shuffled = (
        score_captions(each, references, only=["cider_d"])["cider_d"]
        for each in (captions, captions[1:] + captions[:1])
    )
    return {
        "named sounds present": sum(present) / max(1, len(present)),
        "cider_d": true,
        "with the audio shuffled": shuffled,
    }


if __name__ == "__main__":
    try:
        run = open_run(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/demo"))
        for each in filter(None, (run.baseline, run)):
            print(
                f"{each.name}: " + ", ".join(f"{key} {value:.3f}" for key, value in grounding(each).items())
            )
    except DivcapError as error:
        sys.exit(str(error))
