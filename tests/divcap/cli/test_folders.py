"""Many files: batches, workers, and carrying on after an interruption."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch

from divcap import Captioner, DivcapError
from divcap.cli.main import main
from divcap.models.storage import load_model, save_model
from tests.support.sounds import noise, write_sound
from tests.support.stages import finish, start, wait_for

FILES = 40


@pytest.fixture(autouse=True)
def sounds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [write_sound(Path(f"sounds/{n:02}.wav"), noise(0.2 + n / 50, seed=n)) for n in range(FILES)]


@pytest.fixture
def caption(audio_model, monkeypatch):
    """Runs the command, stops it after some clips if asked, and gives its status and the clips captioned."""
    real = {name: getattr(Captioner, name) for name in ("caption_each", "caption_windows")}

    def run(out, *options, stop_after=None, model=audio_model):
        done = []

        def counting(method):
            def counted(*arguments, **options):
                for result in method(*arguments, **options):
                    if len(done) == stop_after:
                        raise KeyboardInterrupt
                    done.append(result)
                    yield result

            return counted

        for name, method in real.items():
            monkeypatch.setattr(Captioner, name, counting(method))
        return main(["caption", "sounds", f"--model={model}", "-o", out, *options]), len(done)

    return run


@pytest.mark.parametrize("options", [{}, {"diversity": 0.5, "sigma": 0}])
def test_many_equal_one_at_a_time(audio_model, sounds, options):
    captioner, before = Captioner.load(audio_model), torch.get_num_threads()
    sounds = sounds[:18]  # A whole batch and a part of one.
    expected = [captioner.caption(path, **options) for path in sounds]
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            assert captioner.caption_many(iter(sounds), **options) == expected
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)


def test_a_bad_source_raises_or_takes_its_place(audio_model, sounds):
    captioner, sources = Captioner.load(audio_model), [sounds[0], "absent.wav", sounds[1]]
    assert [isinstance(each, DivcapError) for each in captioner.caption_each(sources)] == [False, True, False]
    with pytest.raises(DivcapError, match="absent"):
        captioner.caption_many(sources)
    with pytest.raises(DivcapError, match="give a list"):
        captioner.caption_many("sounds")


@pytest.mark.parametrize(
    ("name", "options", "files", "stop_after"),
    [("a.csv", (), 20, 16), ("a.json", ("--window=0.4",), 3, 6)],
    ids=["after a batch", "inside a recording"],
)
def test_an_interrupted_job_carries_on(caption, sounds, name, options, files, stop_after):
    for path in sounds[files:]:
        path.unlink()
    write_sound(Path("sounds/01b.wav"), noise(3, 4000), 4000)
    status, total = caption(f"whole/{name}", *options)
    first = caption(f"parts/{name}", *options, stop_after=stop_after)
    assert (status, first[0]) == (0, 130) and not Path("parts", name).exists()
    with Path(f"parts/{name}.unfinished/journal").open("a") as journal:
        journal.write('["half a li')
    assert caption(f"parts/{name}", *options) == (0, total - first[1])
    assert (
        list(Path("parts").iterdir()) == [Path("parts", name)]
        and Path("parts", name).read_bytes() == Path("whole", name).read_bytes()
    )


@pytest.mark.parametrize("change", ["option", "model", "file"])
def test_old_results_are_never_mixed_with_new(caption, audio_model, sounds, change):
    model = shutil.copytree(audio_model, Path("model"))
    options = ["--seed=1"] if change == "option" else []
    assert caption("parts.csv", stop_after=35, model=model)[0] == 130
    if change == "model":
        changed = load_model(model)
        changed.generator.output.bias.data[3] += 2
        save_model(changed, model)
    if change == "file":
        times = sounds[0].stat()
        write_sound(sounds[0], noise(0.2, seed=99))
        os.utime(sounds[0], ns=(times.st_atime_ns, times.st_mtime_ns))
    assert caption("parts.csv", *options, model=model) == (0, 24 if change == "file" else FILES)
    caption("whole.csv", *options, model=model)
    assert Path("parts.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_killed_job_leaves_only_what_the_next_run_clears(caption, audio_model, sounds):
    for path in sounds[14:]:  # The rest are still some forty windows, so the kill comes well before the end.
        path.unlink()
    options, journal = ("--window=0.1", "-n", "20"), Path("parts/a.csv.unfinished/journal")
    process = start("caption", "sounds", f"--model={audio_model}", "-o", "parts/a.csv", *options)
    wait_for(lambda: journal.exists() and journal.stat().st_size > 100, process)
    process.kill()
    finish(process, -9)
    assert caption("parts/a.csv", *options)[1] < caption("whole.csv", *options)[1]
    assert (
        list(Path("parts").iterdir()) == [Path("parts/a.csv")]
        and Path("parts/a.csv").read_bytes() == Path("whole.csv").read_bytes()
    )


def test_a_name_may_begin_with_a_dash_and_an_empty_caption_is_reported(audio_model, sounds, capsys):
    mute = load_model(audio_model)
    mute.generator.output.bias.data[0] += 100
    save_model(mute, Path("mute"))
    sounds[0].rename("-dash.wav")
    assert main(["caption", "--model=mute", "--json", "--", "-dash.wav"]) == 0
    out, err = capsys.readouterr()
    assert (
        json.loads(out)[0]["file"] == "-dash.wav" and "-dash.wav: the model left 5 of 5 captions empty" in err
    )


def test_a_model_of_synthetic_scenes_says_so_once(tiny_run, sounds, capsys):
    assert main(["caption", *map(str, sounds[:2]), f"--model={tiny_run / 'model'}"]) == 0
    assert capsys.readouterr().err.count("trained on synthetic scenes") == 1
