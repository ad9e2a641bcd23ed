"""METEOR, SPICE and SPIDEr: finding Java, talking to the jars, and saying what is missing."""

import json
import os
from pathlib import Path

import pytest

from divcap.errors import DivcapError
from divcap.metrics import score_clips
from divcap.metrics.external.full import FULL_METRICS, score_full, unavailable_metrics
from divcap.metrics.external.java import find_java, packaged_jar
from divcap.metrics.external.spice import corenlp_jars
from tests.support.fake_java import bare_machine, write_corenlp, write_java

PREDICTIONS = [["A dog barks!", "ignored"], ["café ||| <unk>"], [""]]
REFERENCES = [["a dog barks", "growling"], ["Café <unk>"], ["rain falls", "rain falls"]]


@pytest.fixture
def path_folder(tmp_path, monkeypatch):
    return bare_machine(tmp_path, monkeypatch)


@pytest.fixture
def real_java():
    try:
        return find_java(8).program
    except DivcapError as error:
        pytest.skip(f"the real jar {error}")


def package_files():
    package = packaged_jar("spice/spice-1.0.jar").parents[1]
    return {path: path.stat().st_mtime_ns for path in package.rglob("*.*") if path.suffix != ".pyc"}


def test_what_cannot_run_has_a_remedy_and_no_score(path_folder):
    full = score_full(PREDICTIONS, REFERENCES)
    assert full.scores == full.clips == {}
    assert full.unavailable == unavailable_metrics()
    assert tuple(full.unavailable) == FULL_METRICS
    assert "none is installed; run `divcap install-metrics`" in full.unavailable["meteor"]
    assert "CoreNLP 3.6.0" in full.unavailable["spice"]
    assert "Java 8 to 13" in full.unavailable["spice"]
    assert "needs SPICE" in full.unavailable["spider"]
    assert ".[hf]" in full.unavailable["sentence_similarity"]
    assert unavailable_metrics(["spider"]) == {"spider": full.unavailable["spice"]}


def test_the_jars_scores_reach_the_right_clips(path_folder):
    write_java(path_folder)
    write_corenlp()
    full = score_full(PREDICTIONS, REFERENCES)
    assert full.clips["meteor"].tolist() == full.clips["spice"].tolist() == [1, 0.2, 0]
    spider = (score_clips(PREDICTIONS, REFERENCES)["cider_d"] + [1, 0.2, 0]) / 2
    assert full.clips["spider"] == pytest.approx(spider)
    # METEOR's corpus score is the jar's own, which the fake makes the lowest clip's.
    assert full.scores == pytest.approx(
        {"meteor": 0, "spice": 0.4, "spider": spider.mean(), "spider_max": spider.mean()}
    )
    assert set(full.unavailable) == set(FULL_METRICS) - set(full.scores)


def test_spider_max_takes_each_clips_best_caption_and_needs_sets(path_folder):
    write_java(path_folder)
    write_corenlp()
    turned = [captions[::-1] for captions in PREDICTIONS]
    first, last = (
        score_full(each, REFERENCES, only=["spider", "spider_max"]).clips for each in (PREDICTIONS, turned)
    )
    assert last["spider"][0] < last["spider_max"][0] == pytest.approx(first["spider"][0])
    alone = score_full([captions[:1] for captions in PREDICTIONS], REFERENCES, only=["spider_max"])
    assert alone.scores == alone.unavailable == {}


def test_spice_reads_the_users_cache_and_works_in_a_folder_that_is_removed(path_folder):
    write_java(path_folder)
    write_corenlp()
    before = package_files()
    assert list(score_full(PREDICTIONS, REFERENCES, only=["spider"]).scores) == ["spider"]
    call = json.loads((path_folder / "call.json").read_text())
    class_path = call["arguments"][call["arguments"].index("-cp") + 1].split(os.pathsep)
    assert class_path[1:] == list(map(str, corenlp_jars()))
    assert all(jar.is_relative_to(os.environ["DIVCAP_CACHE"]) for jar in corenlp_jars())
    assert not Path(call["folder"]).exists()
    assert package_files() == before


@pytest.mark.parametrize(("version", "fits"), [("1.7.0_80", 0), ("1.8.0_412", 1), ("13", 1), ("17.0.15", 0)])
def test_javas_version_is_checked_before_spice_starts(path_folder, version, fits):
    write_java(path_folder, version)
    write_corenlp()
    full = score_full(PREDICTIONS, REFERENCES, only=["spice"])
    assert len(full.scores) == (path_folder / "call.json").exists() == fits
    assert fits or "needs Java 8 to 13, but only Java" in full.unavailable["spice"]


def test_the_first_java_that_fits_is_used_unless_one_is_chosen(path_folder, tmp_path, monkeypatch):
    write_java(path_folder, "11")
    newer = write_java(tmp_path / "home/bin", "21")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    assert (find_java(8).version, find_java(8, 13).version) == (21, 11)
    for chosen, cause in [(newer, "is Java 21"), (tmp_path / "absent", "not a working `java`")]:
        monkeypatch.setenv("DIVCAP_JAVA", str(chosen))
        with pytest.raises(DivcapError, match=cause):
            find_java(8, 13)


@pytest.mark.parametrize("metric", ["meteor", "spice"])
@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo 'java.lang.OutOfMemoryError: heap' >&2; exit 1", "OutOfMemoryError"), ("exit 0", "failed")],
)
def test_a_jar_that_fails_gives_no_score(path_folder, metric, script, cause):
    write_java(path_folder, script=script)
    write_corenlp()
    full = score_full(PREDICTIONS, REFERENCES, only=[metric])
    assert full.scores == {}
    assert cause in full.unavailable[metric]
    assert "GB of memory" in full.unavailable[metric]


@pytest.mark.parametrize("answer", ["[", "[]", "null", "NaN"])
def test_spice_refuses_an_answer_without_a_number_for_each_clip(path_folder, answer):
    if answer[0] != "[":
        answer = f'[{{"image_id": 0, "scores": {{"All": {{"f": {answer}}}}}}}]'
    write_java(path_folder, script=f"echo '{answer}' > scores.json")
    write_corenlp()
    full = score_full(PREDICTIONS[:1], REFERENCES[:1], only=["spice", "spider"])
    assert full.scores == {}
    assert "it did not write a score for every clip" in full.unavailable["spice"]


def test_the_real_spice_jar_takes_our_arguments_and_stops_only_at_corenlp(real_java, path_folder):
    write_java(path_folder, script=f'exec "{real_java}" "$@"')
    write_corenlp()
    cause = score_full(PREDICTIONS, REFERENCES, only=["spice"]).unavailable["spice"]
    assert "ClassNotFoundException: edu.stanford.nlp" in cause


def test_the_real_meteor_jar(real_java):
    before = package_files()
    predictions = [*PREDICTIONS, ["<unk>"], ["the automobile passes"], ["the banana passes"]]
    references = [*REFERENCES, ["<unk>"], ["the car passes"], ["the car passes"]]
    clips = score_full(predictions, references, only=["meteor"]).clips["meteor"]
    same, half, empty, unknown, synonym, unrelated = clips
    assert (same, empty, unknown) == (1, 0, 0)
    assert 0 < half < 1
    assert unrelated < synonym < 1
    assert package_files() == before
