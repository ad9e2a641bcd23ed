import pickle
import shutil

import pytest

from datamodules.download import catalog
from datamodules.download.fetching import fetch_audiocaps, fetch_clotho, fetch_tags, fetch_weights
from divcap.errors import DivcapError
from divcap.files.downloading import verify
from divcap.tables import read_tags
from tests.support.file_server import serve_files
from tests.support.mirror import TAGS, files_in, publish, small_official_files

VALIDATION = {"clotho_captions_validation.csv", "clotho_metadata_validation.csv", "validation/one.wav"}
ARCHIVE = "clotho_audio_validation.7z"


@pytest.fixture
def server(monkeypatch):
    with serve_files({}) as server:
        server.files |= small_official_files(monkeypatch, server.url)
        yield server


@pytest.fixture
def copies(server, tmp_path):
    (tmp_path / "my copies").mkdir()
    for name, content in server.files.items():
        (tmp_path / "my copies" / name).write_bytes(content)
    return tmp_path / "my copies"


def test_clotho_arrives_despite_faults_and_only_once(server, tmp_path):
    server.faults += ["drop", None, 503, None, "corrupt"]
    fetch_clotho(tmp_path, splits=["validation"])
    assert files_in(tmp_path / "clotho").keys() == VALIDATION
    assert (tmp_path / "clotho/validation/one.wav").read_bytes() == b"validation"
    fetch_clotho(tmp_path, splits=["validation"])
    assert len(server.requests) == 6


def test_a_failed_split_keeps_those_before_it(server, tmp_path):
    archive = server.files.pop("clotho_audio_evaluation.7z")
    with pytest.raises(DivcapError, match="404") as caught:
        fetch_clotho(tmp_path, splits=["validation", "evaluation"])
    assert str(caught.value).splitlines()[2:] == [f"  {server.url}/clotho_audio_evaluation.7z (0.2 kB)"]
    assert files_in(tmp_path / "clotho").keys() > VALIDATION

    # Doing as the message says needs no server.
    server.requests.clear()
    (tmp_path / "clotho/clotho_audio_evaluation.7z").write_bytes(archive)
    fetch_clotho(tmp_path, splits=["validation", "evaluation"])
    assert (tmp_path / "clotho/evaluation/one.wav").read_bytes() == b"evaluation"
    assert (tmp_path / "clotho/clotho_audio_evaluation.7z").exists() and server.requests == []


@pytest.mark.parametrize("form", ["folder", "file address", "variable"])
def test_local_copies_are_used_and_kept(server, copies, tmp_path, monkeypatch, form):
    if form == "variable":
        monkeypatch.setenv("DIVCAP_MIRROR", str(copies))
    mirror = {"folder": str(copies), "file address": copies.as_uri()}.get(form)
    fetch_clotho(tmp_path, splits=["validation"], mirror=mirror)
    assert fetch_weights(tmp_path, "cnn10", mirror=mirror).read_bytes() == b"cnn10"
    assert files_in(tmp_path / "clotho").keys() == VALIDATION
    assert files_in(copies) == server.files and server.requests == []


def test_a_mirror_replaces_the_official_address(server, tmp_path):
    with serve_files({f"sub/{name}": content for name, content in server.files.items()}) as mirror:
        assert fetch_weights(tmp_path, "cnn14", mirror=f"{mirror.url}/sub/").read_bytes() == b"cnn14"
    assert server.requests == []


def test_a_bad_mirror_is_named_and_never_passed_over(server, copies, tmp_path):
    damaged = server.files[ARCHIVE][::-1]
    (copies / ARCHIVE).write_bytes(damaged)
    with pytest.raises(DivcapError, match=f"my copies/{ARCHIVE}: damaged or not the official file"):
        fetch_clotho(tmp_path, splits=["validation"], mirror=str(copies))
    assert (copies / ARCHIVE).read_bytes() == damaged and not (tmp_path / "clotho/validation").exists()
    (copies / ARCHIVE).unlink()
    with pytest.raises(DivcapError, match=f"{ARCHIVE}: not found in the mirror"):
        fetch_clotho(tmp_path, splits=["validation"], mirror=str(copies))
    assert server.requests == []


def test_audio_that_is_there_is_left_alone(server, tmp_path):
    (tmp_path / "clotho/validation").mkdir(parents=True)
    (tmp_path / "clotho/validation/mine.wav").write_bytes(b"mine")
    fetch_clotho(tmp_path, splits=["validation"])
    assert files_in(tmp_path / "clotho").keys() == {"clotho_captions_validation.csv", "validation/mine.wav"}


def test_space_for_everything_is_checked_before_the_first_request(server, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=3 * len(server.files[ARCHIVE]))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(DivcapError, match=r"Clotho needs .* but only .* is free"):
        fetch_clotho(tmp_path, splits=catalog.SPLITS)
    assert server.requests == [] and files_in(tmp_path) == {}


def test_unknown_names(server, tmp_path):
    with pytest.raises(DivcapError, match="unknown Clotho split 'test'"):
        fetch_clotho(tmp_path, splits=["test"])
    with pytest.raises(DivcapError, match="unknown weights 'cnn6'"):
        fetch_weights(tmp_path, "cnn6")


def test_tags_become_tables(server, tmp_path):
    fetch_tags(tmp_path)
    tables = [read_tags(tmp_path / f"clotho-tags/clotho_tags_{split}.csv") for split in catalog.SPLITS]
    assert tables == [{name: tuple(tags) for name, tags in TAGS.items()}] * 3


def test_a_pickle_runs_nothing_even_with_the_right_checksum(server, tmp_path, monkeypatch):
    class MakesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    content = pickle.dumps({"one.wav": MakesFile()})
    server.files |= publish(monkeypatch, server.url, catalog.TAGS, "development", content)
    with pytest.raises(DivcapError, match=r"not a tag file: it names the Python object _?io\.open"):
        fetch_tags(tmp_path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("content", [b"", pickle.dumps(TAGS)[:-9], pickle.dumps({"a": ["one"]})])
def test_other_files_are_not_tags(copies, tmp_path, content):
    (copies / "train_keywords_dict_pred.p").write_bytes(content)
    with pytest.raises(DivcapError, match=r"train_keywords_dict_pred\.p: damaged or not the official file"):
        fetch_tags(tmp_path / "data", mirror=str(copies))
    assert files_in(tmp_path / "data") == {}


def test_audiocaps_labels_are_cut_out_of_audiosets_list(server, tmp_path, monkeypatch):
    for split in catalog.AUDIOCAPS:
        table = f"audiocap_id,youtube_id,start_time,caption\n1,-{split},30,Rain\n".encode()
        server.files |= publish(monkeypatch, server.url, catalog.AUDIOCAPS, split, table)
    segments = b'# Segments\n-val, 30.000, 40.000, "/m/a,/m/b"\nother, 0.000, 9.000, "/m/c"\n'
    server.files |= publish(monkeypatch, server.url, catalog.AUDIOSET, "segments", segments)
    fetch_audiocaps(tmp_path)
    assert (tmp_path / "audioset/audiocaps_labels_val.csv").read_text() == "youtube_id,mids\n-val,/m/a;/m/b\n"


def test_the_catalogue_fits_the_published_files(real_data, tmp_path):
    for source in (*catalog.CLOTHO_CAPTIONS.values(), *catalog.CLOTHO_METADATA.values()):
        verify(real_data / "clotho" / source.name, checksum=source.checksum, size=source.exact_size)
    for source in catalog.AUDIOCAPS.values():
        verify(real_data / "audiocaps" / source.name, checksum=source.checksum, size=source.exact_size)
    fetch_tags(tmp_path, mirror=str(real_data / "clotho-tags"))
    for table in (f"clotho-tags/clotho_tags_{split}.csv" for split in catalog.SPLITS):
        assert read_tags(tmp_path / table) == read_tags(real_data / table)
