"""Files in the forms of public systems and data sets. The contents of `tests/cases` are made up."""

import json
import shutil
from pathlib import Path

import pytest

from divcap.cli.caption_formats import Entry, pieces
from divcap.cli.main import main
from divcap.metrics import score_captions
from tests.support.fake_java import bare_machine

CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Runs the command in a copy of a case, and returns its scores and its messages."""

    def score(case, predictions, references, *options, status=0):
        shutil.copytree(CASES / case, tmp_path, dirs_exist_ok=True)
        assert main(["score", predictions, "--references", references, "--json", *options]) == status
        out, err = capsys.readouterr()
        return json.loads(out or "null"), err

    monkeypatch.chdir(tmp_path)
    return score


def is_right(scores):
    return (scores["cider_d"], scores["bleu_1"]) == pytest.approx((3.0933, 0.7939), abs=5e-5)


@pytest.mark.parametrize(
    ("case", "predictions", "references", "column"),
    [
        ("audiocaps-names", "start.csv", "test.csv", "caption_predicted"),
        ("audiocaps-names", "y.csv", "test.csv", "caption_predicted"),
        ("coco-results", "coco_res.json", "coco_ref.json", "caption"),
        ("foreign-paths", "pred.csv", "refs.json", "caption_predicted"),
        ("json-keyed-by-clip", "both.json", "both.json", "prediction"),
        ("macs-yaml", "pred.csv", "macs.yaml", "caption_predicted"),
        ("prediction-headings", "cands.csv", "refs.csv", "cands"),
        ("prediction-headings", "candidate.csv", "refs.csv", "candidate"),
        ("prediction-headings", "tokens.json", "refs.csv", "tokens"),
        ("references-scored-as-predictions", "outputs.csv", "refs.csv", "generated_caption"),
        ("token-ids-scored", "outputs.csv", "refs.csv", "candidates"),
    ],
)
def test_each_form_scores_as_the_plain_table_does(score, case, predictions, references, column):
    scores, notes = score(case, predictions, references)
    assert is_right(scores) and notes.endswith(f"captions from {column!r}\n")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("cp949.csv", "neither UTF-8, UTF-16 nor Windows-1252"),
        ("utf8.csv", "without the prefix 'clotho_file_'"),
    ],
)
def test_what_cannot_be_read_has_its_true_cause(score, table, cause):
    assert cause in score("messy-names-and-cp949", table, "refs.csv", status=1)[1]


def test_columns_can_be_named_for_each_table(score):
    case = "prediction-headings"
    for table, header in {"candidate.csv": "what,said", "refs.csv": "rec,Human 1,Human 2"}.items():
        Path(f"odd-{table}").write_text(header + "\n" + (CASES / case / table).read_text().partition("\n")[2])
    tables = case, "odd-candidate.csv", "odd-refs.csv"
    assert "--reference-name-column and --reference-caption-column" in score(*tables, status=1)[1]
    options = ["--reference-name-column=rec", "--reference-caption-column=human"]
    assert "with --name-column and --caption-column" in score(*tables, *options, status=1)[1]
    options += ["--name-column=what", "--caption-column=said"]
    assert is_right(score(*tables, *options)[0])
    options += ["--against=cands.csv"]
    assert "--against-name-column and" in score(*tables, *options, status=1)[1]
    scores, _ = score(*tables, *options, "--against-name-column=fname", "--against-caption-column=cands")
    assert scores["cider_d_difference"] == 0


@pytest.mark.parametrize(
    ("case", "column", "warning"),
    [
        ("references-scored-as-predictions", "caption", "every prediction equals a reference"),
        ("token-ids-scored", "predictions", "no prediction shares a word"),
    ],
)
def test_naming_the_wrong_column_gets_a_warning(score, case, column, warning):
    assert warning in score(case, "outputs.csv", "refs.csv", f"--caption-column={column}")[1]


def test_coco_ids_come_before_names_that_are_numbers(score):
    text = (CASES / "coco-results/coco_ref.json").read_text()
    Path("refs.json").write_text(text.replace("rain.wav", "2.wav").replace("dog.wav", "1.wav"))
    assert is_right(score("coco-results", "coco_res.json", "refs.json")[0])


def test_split_folders_in_the_references(score):
    Path("p.csv").write_text(
        "file,pred\n" + "".join(f"c{n}.wav,a hiss from the test set\n" for n in range(8))
    )
    assert "could mean any of" in score("audiofolder-splits", "p.csv", "metadata.csv", status=1)[1]
    assert score("audiofolder-splits", "p.csv", "metadata.csv", "--split=test")[0]["rouge_l"] == 1


ENTRIES = [
    Entry("my sounds/rain.wav", "rain.wav", ["rain is falling", "drops fall"], (0, 9.5)),
    Entry("my sounds/rain.wav", "rain.wav", ["on a roof", ""], (9.5, 3700.25)),
    Entry("my sounds/in/dog.wav", "in/dog.wav", ["a dog is barking", "it yaps"]),
    Entry("my sounds/bell.wav", "bell.wav", ["a bell rings", "it tolls"], (0, 5)),
]


@pytest.mark.parametrize("form", ["csv", "json", "text"])
def test_whatever_caption_writes_is_read_and_its_windows_are_joined(score, form):
    text = "".join(pieces(ENTRIES, form, timed=True))
    if form == "json":
        text = json.dumps(
            [entry | {"heard": [{"label": "Rain", "score": 0.5}]} for entry in json.loads(text)]
        )
    Path("out").write_text(text)
    scores, notes = score("token-ids-scored", "out", "refs.csv")
    assert is_right(scores) and "joined the time windows of" in notes
    assert scores["mean_length"] == pytest.approx(19 / 6)


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_subtitles_are_one_recordings_captions(score, form):
    Path(f"rain.{form}").write_text("".join(pieces(ENTRIES[:2], form, timed=True)))
    scores, _ = score("token-ids-scored", f"rain.{form}", "refs.csv", "--overlap")
    humans = [["Rain taps on a shed roof", "Steady rain is falling"]]
    assert scores == score_captions([["rain is falling on a roof", "drops fall"]], humans)


def test_the_score_is_pycocoevalcaps_without_java(score, tmp_path, monkeypatch):
    bare_machine(tmp_path, monkeypatch)
    for options, cider in [([], 1.5657), (["--tokenizer=ptb"], 1.5657), (["--tokenizer=plain"], 1.2263)]:
        scores, _ = score("ptb-tokens", "pred.csv", "refs.csv", *options)
        assert scores["cider_d"] == pytest.approx(cider, abs=5e-5)


@pytest.mark.parametrize(
    ("case", "predictions", "references"),
    [
        ("model-markers-scored", "predictions.jsonl", "references.csv"),
        ("name-in-a-list", "predictions.jsonl", "references.csv"),
        ("no-header", "decode_pred", "references.csv"),
        ("numbered-references", "predictions.csv", "references.csv"),
        ("stem-ends-in-space", "clean.csv", "stems.csv"),
        ("stem-ends-in-space", "stems.csv", "references.csv"),
    ],
)
def test_other_systems_files_score_as_the_clean_ones(score, case, predictions, references):
    expected = 2.782
    if predictions == "stems.csv":
        expected = score(case, "references.csv", "references.csv")[0]["cider_d"]
    assert score(case, predictions, references)[0]["cider_d"] == pytest.approx(expected, abs=5e-4)


def test_records_without_names_are_clips_only_beside_their_own_references(score):
    tables, option = ("pairs-without-names", "results.json", "results.json"), "--reference-caption-column"
    assert f"any of 'text', 'answer'. Name the column to read with {option}" in score(*tables, status=1)[1]
    assert score(*tables, f"{option}=answer")[0]["cider_d"] == pytest.approx(4.3648, abs=5e-5)
    assert "needs the keys file_name" in score(*tables[:2], "references.csv", status=1)[1]
    records = json.loads(Path("results.json").read_text())
    Path("p.csv").write_text(
        "gt,pred\n" + "".join(f"{r['answer']},{r['model_prediction']}\n" for r in records)
    )
    assert score(tables[0], "p.csv", "p.csv")[0]["cider_d"] == pytest.approx(4.3648, abs=5e-5)


def test_predictions_may_call_a_clip_by_its_key_in_a_manifest(score):
    Path("p.txt").write_text(
        "".join(f"{name}_1\ta gate creaks\n" for name in ("gate", "kettle", "geese", "tram"))
    )
    assert score("manifest-key-and-source", "p.txt", "manifest.jsonl")[0]["mean_length"] == 3


@pytest.mark.parametrize("other", ["train", "test"])
def test_the_dev_split_is_the_rows_of_that_name(score, other):
    Path("r.csv").write_text(f"file,caption,split\na,rain falls,dev\nb,wind,{other}\n")
    Path("p.csv").write_text("file,pred\na,rain falls\n")
    assert score("no-header", "p.csv", "r.csv", "--split=dev")[0]["rouge_l"] == 1


def test_text_without_spaces_is_scored_by_character(score):
    scores, notes = score("unsegmented-score", "both.json", "both.json")
    clips = json.loads(Path("both.json").read_text(encoding="utf-8")).values()
    own = [[" ".join(clip["prediction"])] for clip in clips]
    assert scores == score_captions(own, [list(map(" ".join, clip["references"])) for clip in clips])
    assert scores["cider_d"] > 2 and notes.count("by character") == 1
    assert score("unsegmented-score", "spaced.json", "both.json")[0] == scores
    scores, notes = score("unsegmented-score", "spaced.json", "spaced.json")
    assert scores["cider_d"] == pytest.approx(3.0046, abs=5e-5) and "by character" not in notes


@pytest.mark.parametrize("flag", ["--against", "--references", "--split", "--per-clip", "--caption-column"])
def test_an_option_given_twice_is_refused(capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        main(["score", "p.csv", flag, "one", flag, "two", "--references", "r.csv"])
    assert f"{flag} takes one value, and was given both one and two" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("case", "references", "options"),
    [
        ("chat-records", "chat.json", []),
        (
            "chat-records",
            "chat.json",
            ["--reference-name-column=audios", "--reference-caption-column=messages"],
        ),
        ("karpathy-json", "dataset.json", []),
        ("karpathy-json", "dataset.json", ["--reference-caption-column=raw"]),
        ("karpathy-json", "dataset.json", ["--reference-caption-column=sentences"]),
        ("karpathy-json", "dataset.json", ["--reference-caption-column=tokens"]),
        ("name-hash-number", "captions.token.txt", []),
    ],
)
def test_references_in_the_forms_of_image_captioning_and_chat_tuning(score, case, references, options):
    scores, _ = score(case, "predictions.csv", references, *options)
    assert scores["cider_d"] == pytest.approx(4.0423, abs=5e-5)


def test_results_may_call_a_clip_by_its_id_in_a_karpathy_file(score):
    captions = (CASES / "karpathy-json/predictions.csv").read_text().splitlines()[1:]
    results = [{"image_id": number, "caption": row.split(",")[1]} for number, row in enumerate(captions)]
    Path("results.json").write_text(json.dumps(results))
    scores, _ = score("karpathy-json", "results.json", "dataset.json")
    assert scores["cider_d"] == pytest.approx(4.0423, abs=5e-5)


def test_numbers_that_may_be_part_of_the_names_are_named_as_the_cause(score):
    Path("r.csv").write_text("file,caption\nkettle#1,a\nkettle#2,b\ngate#1,c\nhens#1,d\ntram#1,e\n")
    assert (
        "without the numbers after '#'" in score("name-hash-number", "predictions.csv", "r.csv", status=1)[1]
    )
