"""Small stand-ins for the official files, with a catalogue to match."""

import hashlib
import io
import pickle
from dataclasses import replace

import py7zr

from datamodules.download import catalog

TAGS = {" é, one.wav": ["rain", "roof", "dog", "wind", "door"]}


def seven_zip(members):
    packed = io.BytesIO()
    with py7zr.SevenZipFile(packed, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 0}]) as archive:
        for index, (name, content) in enumerate(members.items()):
            archive.writestr(content, str(index))
            # Named afterwards, because py7zr refuses to write a name that leaves the folder.
            archive.header.files_info.files[-1]["filename"] = name
    return packed.getvalue()


def publish(monkeypatch, home, sources, key, content):
    """Make the catalogue expect `content` at `home`, and give it under its name."""
    facts = {"size": len(content), "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
    monkeypatch.setitem(sources, key, replace(sources[key], home=home, **facts))
    return {sources[key].name: content}


def small_official_files(monkeypatch, home):
    """Point the catalogue at `home`, and give the content that it expects under each name."""
    files = {}

    def enter(sources, key, content):
        files.update(publish(monkeypatch, home, sources, key, content))

    for split in catalog.SPLITS:
        enter(catalog.CLOTHO_CAPTIONS, split, b"file_name,caption_1\none.wav,Rain falls.\n")
        enter(catalog.CLOTHO_METADATA, split, b"file_name,license\none.wav,CC0\n")
        enter(catalog.CLOTHO_AUDIO, split, seven_zip({f"{split}/one.wav": split.encode()}))
        enter(catalog.TAGS, split, pickle.dumps(TAGS))
    for name in catalog.WEIGHTS:
        enter(catalog.WEIGHTS, name, name.encode())
    monkeypatch.delenv("DIVCAP_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("divcap.files.downloading.sleep", lambda seconds: None)
    return files


def files_in(folder):
    """Every file but the locks."""
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
