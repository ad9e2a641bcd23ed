"""A small library of tones, and a stand-in for the captioner that hears each pitch as a kind of sound."""

import csv
from pathlib import Path

import numpy as np

from divcap.audio.reading import read_sound
from divcap.errors import DivcapError
from divcap.library.model import CatalogModel
from divcap.library.updating import update_catalog
from divcap.text.captions import FileDescription
from tests.support.sounds import tone, write_sound

KINDS = {
    "a": (["a dog barks", "a puppy yaps"], {"Animal": 0.9, "Dog": 0.8}, 0.9),
    "b": (["rain falls", "drops patter on a roof"], {"Rain": 0.7, "Water": 0.6}, 0.8),
    "c": (["a printer runs", "an engine idles"], {"Printer": 0.2, "Engine": 0.1}, 0.3),
    "d": (["water flows", "waves crash"], {"Water": 0.8, "Ocean": 0.6}, 0.7),
}
"""By the first letter of a file's name: the captions, the classes heard and the confidence."""
TAKES = 4
_RATE = 8000


def write_take(path, kind, take, seconds=0.1):
    """Each kind has 500 Hz of its own."""
    hertz = 500 * (1 + list(KINDS).index(kind)) + 10 * take
    return write_sound(path, tone(seconds, _RATE, hertz), _RATE)


class PitchListener:
    input_kind = "audio"

    def __init__(self):
        self.heard = []
        self.after_each_file = lambda: None

    def identity(self):
        return "pitch"

    def has_words_for(self, caption):
        return caption.islower()

    def describe_files(self, paths, **options):
        for path in paths:
            self.heard.append(Path(path).name)
            try:
                yield self._describe(read_sound(Path(path)), options.get("style"))
            except DivcapError as error:
                yield error
            self.after_each_file()

    def _describe(self, sound, style):
        hertz = round(np.abs(np.fft.rfft(sound.samples)).argmax() / sound.seconds)
        if hertz == 0:
            return FileDescription(["nothing can be heard"], [{"label": "Silence", "score": 1}], 1, 0.1, None)
        number = hertz // 500 - 1
        captions, classes, confidence = list(KINDS.values())[number]
        embedding = 0.1 * np.random.default_rng(hertz).random(32)
        embedding[8 * number : 8 * number + 8] += 1
        heard = [{"label": label, "score": score} for label, score in classes.items()]
        captions = [f"{caption} {style}" if style else caption for caption in captions]
        return FileDescription(captions, heard, confidence, sound.seconds, embedding)


class ToneLibrary:
    """`sounds/` holds a0.wav to d3.wav, and `library.csv` is its catalog."""

    def __init__(self, folder):
        self.sounds = folder / "sounds"
        self.catalog = folder / "library.csv"
        self.index = folder / "library.csv.index"
        self.listener = PitchListener()
        for kind in KINDS:
            for take in range(TAKES):
                write_take(self.sounds / f"{kind}{take}.wav", kind, take)

    def update(self, *, force=False, inputs=None, **options):
        self.listener.heard.clear()
        model = CatalogModel(lambda: self.listener, False, options)
        return update_catalog(inputs or [self.sounds], self.catalog, model, force=force)

    def rows(self):
        with self.catalog.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def column(self, heading):
        return {row["file_name"]: row[heading] for row in self.rows()}

    def save(self, rows, encoding="utf-8", **dialect):
        """As a spreadsheet would."""
        with self.catalog.open("w", encoding=encoding, newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), **dialect)
            writer.writeheader()
            writer.writerows(rows)

    def edit(self, name, **cells):
        self.save([row | cells if row["file_name"] == name else row for row in self.rows()])
