import csv
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from divcap import Captioner
from divcap.audio.reading import read_sound
from divcap.cli.main import main
from divcap.files.locking import locked
from divcap.models.caption_model import CaptionModel
from divcap.models.storage import load_model, save_model
from tests.support.sounds import noise, write_sound

CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture
def caption(audio_model, tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with sounds/a.wav and sounds/deep/b.flac."""
    monkeypatch.chdir(tmp_path)
    write_sound(Path("sounds/a.wav"), noise())
    write_sound(Path("sounds/deep/b.flac"), noise(seed=1))

    def run(*arguments, model=audio_model):
        return main(["caption", *arguments, "--model", str(model)]), *capsys.readouterr()

    return run


def write_long(seconds, name="long.wav"):
    return write_sound(Path(name), noise(seconds, 4000), 4000)


def test_json_equals_the_captioner(caption, audio_model):
    Path("sounds/notes.txt").write_text("not sound")
    Path("sounds/._a.wav").write_text("macOS's companion file")
    dials = ["-n", "3", "--seed", "7", "--sigma", "5", "--diversity", "0.9"]
    status, out, err = caption("sounds", "--json", *dials, "sounds/a.wav")
    captioner = Captioner.load(audio_model)
    assert json.loads(out) == [
        {"file": file, "captions": captioner.caption(file, n=3, seed=7, sigma=5, diversity=0.9)}
        for file in ("sounds/a.wav", "sounds/deep/b.flac")
    ]
    assert (status, err) == (0, "Captioned 2 of 2 files. Skipped 1 that is not sound: '.txt'.\n")


def test_text(caption):
    captions = json.loads(caption("sounds/a.wav", "--json")[1])[0]["captions"]
    assert len(captions) == 5
    assert caption("sounds/a.wav") == (0, "sounds/a.wav\n" + "".join(f"  {each}\n" for each in captions), "")


def test_csv_can_be_scored(caption, capsys):
    write_sound(Path('sounds/=sum(1,"2").wav'), noise())
    assert caption("sounds", "-n", "1", "-o", "new/out.csv")[:2] == (0, "")
    rows = list(csv.reader(Path("new/out.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["file_name", '\'=sum(1,"2").wav', "a.wav", "deep/b.flac"]
    assert rows[0] == ["file_name", "caption_predicted"]
    with Path("references.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["file", "caption"], *([n.removeprefix("'"), c] for n, c in rows[1:])])
    assert main(["score", "new/out.csv", "--references", "references.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["bleu_1"] == pytest.approx(1)


def test_csv_keeps_files_of_one_name_apart(caption):
    write_sound(Path("other/a.wav"), noise())
    out = caption("sounds/a.wav", "other", "-n", "1", "--format", "csv")[1]
    assert [row[0] for row in csv.reader(out.splitlines())][1:] == ["sounds/a.wav", "other/a.wav"]


def test_only_long_recordings_have_times(caption):
    write_long(30, "clip.wav"), write_long(70)
    entries = json.loads(caption("clip.wav", "long.wav", "--json", "-n", "1")[1])
    assert list(entries[0]) == ["file", "captions"]
    assert [(entry["start"], entry["end"]) for entry in entries[1:]] == [(0, 30), (30, 60), (60, 70)]
    rows = csv.DictReader(caption("sounds/a.wav", "long.wav", "--format", "csv", "-n", "1")[1].splitlines())
    assert [row["end"] for row in rows] == ["", "30.000", "60.000", "70.000"]


def test_a_clip_stays_whole_when_the_encoder_has_a_short_window(caption, monkeypatch):
    monkeypatch.setattr(Captioner, "window_seconds", 10)
    write_long(30, "clip.wav"), write_long(31)
    entries = json.loads(caption("clip.wav", "long.wav", "--json", "-n", "1")[1])
    assert [entry.get("end") for entry in entries] == [None, 10, 20, 31]


def test_subtitles(caption):
    write_long(3)
    first, second = json.loads(caption("long.wav", "--window", "2", "--json", "-n", "1")[1])
    first, second = first["captions"][0], second["captions"][0]
    assert caption("long.wav", "--window", "2", "-o", "long.srt")[0] == 0
    assert Path("long.srt").read_text() == (
        f"1\n00:00:00,000 --> 00:00:02,000\n{first}\n\n2\n00:00:02,000 --> 00:00:03,000\n{second}\n\n"
    )


def test_subtitles_have_a_cue_for_each_event_and_none_for_silence(caption):
    write_sound(Path("take.wav"), np.concatenate([np.zeros(32_000), noise(1.5), np.zeros(16_000)]))
    assert re.fullmatch(
        r"WEBVTT\n\n00:00:02.000 --> 00:00:03.500\n\[.+\]\n\n", caption("take.wav", "--format", "vtt")[1]
    )
    write_sound(Path("quiet.wav"), np.zeros(16_000))
    status, _, err = caption("quiet.wav", "-o", "quiet.vtt")
    assert (status, Path("quiet.vtt").read_text()) == (0, "WEBVTT\n\n")
    assert "quiet.wav: no event was heard" in err


def cue_starts(subtitles):
    return [int(seconds) for seconds in re.findall(r"00:00:(\d\d),\d+ -->", subtitles)]


def test_one_bad_packet_costs_no_cue(caption):
    shutil.copy(CASES / "one-bad-packet/clip.mp4", "clip.mp4")
    status, out, err = caption("clip.mp4", "--format", "srt")
    assert (status, cue_starts(out)) == (0, [2, 8, 14])
    assert err == "divcap: clip.mp4: skipped a damaged packet at 0:05, and read the rest\n"


def test_the_sound_track_is_named_and_can_be_chosen(caption, audio_model):
    shutil.copy(CASES / "second-sound-track/capture.mkv", "capture.mkv")
    status, out, err = caption("capture.mkv", "--format", "srt")
    assert (status, cue_starts(out)) == (0, [2, 8, 14])
    assert err.count("\n") == 1 and "track 2 was read" in err and "--track" in err
    assert caption("capture.mkv", "--format", "srt", "--track", "2") == (0, out, "")
    assert caption("capture.mkv", "--format", "srt", "--track", "1")[1] == ""
    silent = Captioner.load(audio_model).caption("capture.mkv", track=1)
    for cut in ([], ["--window", "30"]):
        assert (
            json.loads(caption("capture.mkv", "--json", "--track", "1", *cut)[1])[0]["captions"]
            != (json.loads(caption("capture.mkv", "--json", *cut)[1])[0]["captions"])
        )
    assert json.loads(caption("capture.mkv", "--json", "--track", "1")[1])[0]["captions"] == silent


def test_a_catalog_has_one_row_for_each_file(caption):
    write_long(70, "sounds/long.wav")
    rows = list(csv.DictReader(caption("sounds", "--format", "catalog")[1].splitlines()))
    lengths = {"a.wav": "1.000", "deep/b.flac": "1.000", "long.wav": "70.000"}
    assert sorted((row["file_name"], row["seconds"]) for row in rows) == list(lengths.items())
    with pytest.raises(SystemExit):
        caption("sounds", "--format", "catalog", "-n", "2")


def test_bad_files_are_named_and_the_rest_captioned(caption):
    expected = caption("sounds", "--json")[1]
    Path("sounds/0 cut.wav").write_bytes(Path("sounds/a.wav").read_bytes()[:5000])
    write_sound(Path("sounds/b nan.wav"), np.array([0, np.nan]), subtype="FLOAT")
    Path("empty").mkdir()
    status, _, err = caption("absent.wav", "empty", "sounds", "-o", "out.json")
    assert (status, Path("out.json").read_text()) == (1, expected)
    assert sorted(line.split(": ")[1] for line in err.splitlines()[:-1]) == [
        *("absent.wav", "empty", "sounds/0 cut.wav", "sounds/b nan.wav")
    ]
    assert "truncated" in err and "Captioned 2 of 6 files" in err


def test_damage_late_in_a_recording_keeps_the_windows_before_it(caption):
    write_sound(Path("long.wav"), np.append(noise(80, 4000), np.nan), 4000, subtype="FLOAT")
    status, out, err = caption("long.wav", "--json", "-n", "1")
    assert (status, json.loads(out)[0]["end"]) == (1, 30)
    assert "long.wav: holds samples that are NaN" in err


def test_damage_late_in_a_recording_keeps_the_subtitles_before_it(caption):
    take = np.zeros(80 * 4000)
    take[20_000:24_000] = take[120_000:124_000] = noise(1, 4000)
    write_sound(Path("whole.wav"), take, 4000, subtype="FLOAT")
    write_sound(Path("cut.wav"), np.append(take, np.nan), 4000, subtype="FLOAT")
    status, out, err = caption("cut.wav", "--format", "srt")
    assert (status, out.count("-->")) == (1, 2) and out == caption("whole.wav", "--format", "srt")[1]
    assert "cut.wav: holds samples that are NaN" in err


def test_an_earlier_output_outlives_a_failure_and_an_interruption(caption, monkeypatch):
    status, _, err = caption("absent.wav", "-o", "out.csv")
    assert status == 1 and "out.csv: not written" in err
    Path("out.csv").write_text("earlier")

    def interrupted(self, sources, **options):
        yield self.caption(sources[0], **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(Captioner, "caption_each", interrupted)
    assert caption("sounds", "-o", "out.csv", "--force")[0] == 130
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "out.csv.unfinished", "sounds"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sounds -n 0", "must be from 1"),
        ("sounds --sigma nan", "sigma is nan"),
        ("sounds --diversity 2", "diversity is 2"),
        ("sounds --window 0", "a window must last"),
        ("sounds --track 0", "counted from 1"),
        ("sounds/a.wav --track 2", "has no sound track 2"),
        ("sounds --device toaster", "cannot use the device"),
        ("sounds --format srt", "one recording at a time"),
        ("sounds -o out.xlsx", "give --format"),
        ("sounds --json -o sounds", "it is a folder"),
        ("sounds --json -o sounds/a.wav", "not replaced"),
        ("sounds/a.wav --json -o sounds/deep/../a.wav", "reads this file"),
        ("sounds -o sounds/a.wav/out.csv", "cannot write"),
        ("--tags rain", "reads audio, not tags"),
    ],
)
def test_a_mistake_gets_one_message(caption, arguments, cause):
    before = Path("sounds/a.wav").read_bytes()
    status, out, err = caption(*arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err
    assert Path("sounds/a.wav").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("captions.csv", "file_name,caption\na.wav,My words\n"),
        ("theirs.csv", "file_name,caption_predicted\na.wav,another system's words\n"),
        ("a.srt", "1\n00:00:00,000 --> 00:00:01,000\nMy words\n\n"),
        ("a.json", '[{"file": "a.wav", "captions": ["My words"]}]'),
    ],
)
def test_only_its_own_unedited_output_is_replaced_without_force(caption, name, content):
    (path := Path(name)).write_text(content)
    path.chmod(0o600)
    status, _, err = caption("sounds/a.wav", "-o", name)
    assert (status, path.read_text()) == (1, content) and "--force" in err
    assert caption("sounds/a.wav", "-o", name, "--force")[0] == 0
    first = path.read_text()
    assert caption("sounds/deep", "-o", name, "-n", "2")[0] == 0
    assert len({content, first, path.read_text()}) == 3 and path.stat().st_mode & 0o777 == 0o600
    path.write_text(edited := f"{path.read_text()}\n")
    assert (caption("sounds/a.wav", "-o", name)[0], path.read_text()) == (1, edited)


def test_an_output_that_another_command_is_writing_is_left_to_it(caption):
    with locked(Path("out.csv.unfinished/journal")):
        status, _, err = caption("sounds", "-o", "out.csv")
        assert status == 1 and "another process is writing it" in err
        assert not Path("out.csv").exists() and Path("out.csv.unfinished").is_dir()


def refuse_to_list(monkeypatch, name):
    """As a folder without permissions does, which the superuser could still list."""
    real = os.scandir

    def scandir(path):
        if not isinstance(path, int) and Path(path).name == name:
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)


@pytest.mark.parametrize("fault", ["missing", "empty", "unreadable", "damaged", "goes meanwhile"])
def test_a_failure_never_costs_an_output_its_captions(caption, monkeypatch, fault):
    sound = write_sound(Path("drive/deeper/c.wav"), noise(seed=2))
    assert caption("sounds", "drive", "-o", "out.csv")[0] == 0
    complete, real = Path("out.csv").read_bytes(), Captioner.caption_each
    if fault in ("missing", "empty"):
        shutil.rmtree("drive" if fault == "missing" else "drive/deeper")
    elif fault == "unreadable":
        refuse_to_list(monkeypatch, "deeper")
    elif fault == "damaged":
        sound.write_bytes(b"")
    else:
        monkeypatch.setattr(Captioner, "caption_each", lambda *a, **k: sound.unlink() or real(*a, **k))
    status, _, err = caption("sounds", "drive", "-o", "out.csv", "--force")
    assert (status, Path("out.csv").read_bytes()) == (1, complete) and "would lack 'drive" in err


def test_an_unreadable_subfolder_stops_neither_the_job_nor_its_updates(caption, monkeypatch):
    Path("sounds/lost+found").mkdir()
    refuse_to_list(monkeypatch, "lost+found")
    for files in (3, 4):
        write_sound(Path(f"sounds/{files}.wav"), noise())
        status, _, err = caption("sounds", "-o", "out.json")
        assert (status, len(json.loads(Path("out.json").read_text()))) == (1, files)
        assert "sounds/lost+found: Permission denied" in err


def test_the_decoder_says_what_in_a_folder_is_sound(caption):
    shutil.copy(CASES / "sound-called-damaged/take.ac3", "sounds")
    shutil.copy(CASES / "mp3-changes-format/joined.mp3", "sounds/no suffix")
    shutil.copy("sounds/a.wav", "sounds/field.BWF")
    Path("sounds/code.ts").write_text("export const a = 1;\n")
    Path("sounds/notes.txt").write_text("Rain on a roof.\n" * 500, encoding="utf-16")
    Path("sounds/empty.txt").touch()
    np.save("sounds/frames.npy", np.zeros((3, 3)))
    for _ in range(2):  # Its own output is not counted.
        status, _, err = caption("sounds", "-n", "1", "-o", "sounds/out.csv")
        assert (status, err) == (
            0,
            "Captioned 5 of 5 files. Skipped 4 that are not sound: '.txt', '.ts', '.npy'.\n",
        )
    names = [row[0] for row in csv.reader(Path("sounds/out.csv").read_text().splitlines())]
    assert names[1:] == ["a.wav", "deep/b.flac", "field.BWF", "no suffix", "take.ac3"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only valid names")
def test_a_name_that_is_not_utf8(caption):
    name = os.fsdecode(b"caf\xe9.wav")
    shutil.copy("sounds/a.wav", name)
    assert json.loads(caption(name, "--json")[1])[0]["file"] == name


def test_a_terminal_shows_progress_on_stderr(caption, monkeypatch):
    plain = caption("sounds", "--json")[1]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, out, err = caption("sounds", "--json")
    assert out == plain and "Captioning 100%" in err


def test_a_model_that_reads_tags(caption, tags_model):
    status, out, err = caption("--tags", "rain, roof,hail", "--json", model=tags_model)
    expected = Captioner.load(tags_model).caption(["rain", "roof", "hail"])
    assert (status, json.loads(out)) == (0, [{"file": "rain,roof,hail", "captions": expected}])
    assert "does not know: 'hail'" in err
    status, out, err = caption("sounds", model=tags_model)
    assert (status, out, err.count("\n")) == (1, "", 1) and "reads tags, not audio" in err


def test_precomputed_frames(caption, audio_model):
    known = load_model(audio_model)
    parts = {**known.architecture, "encoder": {"name": "precomputed", "width": 6}}
    save_model(CaptionModel(known.vocabulary, known.frequencies, **parts), Path("model"))
    frames = np.random.default_rng(0).normal(size=(9, 6))
    np.save("sounds/good.npy", frames)
    np.save("sounds/wide.npy", np.zeros((9, 7)))
    np.save("sounds/objects.npy", np.array([[{}]]))
    status, out, err = caption("sounds", "--json", "--diversity", "1", model="model")
    expected = Captioner.load("model").caption(frames, diversity=1)
    assert (status, json.loads(out)) == (1, [{"file": "sounds/good.npy", "captions": expected}])
    assert "wide.npy: has 7 channels" in err and "objects.npy: not a readable" in err
    assert caption("sounds/a.wav", "sounds/deep/b.flac", model="model")[2].count("not audio") == 1


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "ngrams.safetensors"])
def test_a_cut_or_missing_model_file_is_named(caption, audio_model, name):
    path = shutil.copytree(audio_model, Path("model")) / name
    path.write_bytes(path.read_bytes()[:-20])
    status, out, err = caption("sounds", model="model")
    assert (status, out) == (1, "") and f"{path}: damaged" in err
    path.unlink()
    status, out, err = caption("sounds", model="model")
    assert (status, out) == (1, "") and name in err


def test_one_quiet_live_channel_of_six_is_not_silence(real_data, with_yamnet, tmp_path, capsys):
    dog = read_sound(real_data / "esc10/audio/1-30226-A.ogg")
    channels = np.zeros((len(dog.samples), 6))
    channels[:, 2] = dog.samples / np.abs(dog.samples).max() * 10 ** (-48 / 20)
    path = write_sound(tmp_path / "six.wav", channels, dog.rate, subtype="PCM_24")
    for form in ("text", "srt"):
        assert main(["caption", str(path), "-n", "1", "--format", form]) == 0
        assert "dog" in capsys.readouterr().out.removeprefix(str(path))
