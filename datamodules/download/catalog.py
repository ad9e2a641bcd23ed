"""The official files: where they are published, and what they must hash to."""

from dataclasses import replace

from divcap.files.sources import Source

SPLITS = ("development", "validation", "evaluation")

_CLOTHO = "https://zenodo.org/records/4783391/files"
_PANNS = "https://zenodo.org/records/3987831/files"
_TAGS = (
    "https://raw.githubusercontent.com/XinhaoMei/DCASE2021_task6_v2"
    "/e4c4bde2d2e16ee48a2e28d8c6006efe1522952f/data/Clotho/pickles/456"
)


def _by_split(home: str, name: str, **splits: tuple[int, str]) -> dict[str, Source]:
    """A source for each split, which is given as its size and checksum. `name` has {} for the split."""
    return {
        split: Source(home, name.format(split), size, checksum) for split, (size, checksum) in splits.items()
    }


CLOTHO_CAPTIONS = _by_split(
    _CLOTHO,
    "clotho_captions_{}.csv",
    development=(1_336_762, "md5:d4090b39ce9f2491908eebf4d5b09bae"),
    validation=(367_649, "md5:5879e023032b22a2c930aaa0528bead4"),
    evaluation=(361_995, "md5:1b16b9e57cf7bdb7f13a13802aeb57e2"),
)
CLOTHO_METADATA = _by_split(
    _CLOTHO,
    "clotho_metadata_{}.csv",
    development=(830_797, "md5:170d20935ecfdf161ce1bb154118cda5"),
    validation=(224_803, "md5:2e010427c56b1ce6008b0f03f41048ce"),
    evaluation=(225_311, "md5:13946f054d4e1bf48079813aac61bf77"),
)
CLOTHO_AUDIO = _by_split(
    _CLOTHO,
    "clotho_audio_{}.7z",
    development=(4_541_582_263, "md5:c8b05bc7acdb13895bb3c6a29608667e"),
    validation=(1_260_701_425, "md5:7dba730be08bada48bd15dc4e668df59"),
    evaluation=(1_250_000_000, "md5:4569624ccadf96223f19cb59fe4f849f"),
)
CLOTHO_AUDIO["evaluation"] = replace(CLOTHO_AUDIO["evaluation"], size_is_estimate=True)

UNPACKED_RATIO = 1.7
"""Clotho's 7 GB of archives unpack to a little under 12 GB."""

_PICKLES = _by_split(
    _TAGS,
    "{}_keywords_dict_pred.p",
    train=(216_784, "sha256:9d49b07a959fdaef0d0f2b9f45f21fe9278eb6c3781e2323f6f7999f9d9d69f7"),
    val=(59_988, "sha256:bdca50e5eb8ba106b7a9b5a7fa6b03c3ed6bb6dcb1e7e4b9552841be3dcf8cb7"),
    test=(60_001, "sha256:668764e1a9d94feee7a8b4bb938cc680b81502bafc44f67f84b8505a22cb6f26"),
)
TAGS = dict(zip(SPLITS, _PICKLES.values(), strict=True))

WEIGHTS = {
    "cnn10": Source(_PANNS, "Cnn10_mAP=0.380.pth", 25_237_595, "md5:bfb1f1f9968938fa8ef4012b8471f5f6"),
    "cnn14": Source(_PANNS, "Cnn14_mAP=0.431.pth", 327_428_481, "md5:541141fa2ee191a88f24a3219fff024e"),
}

_AUDIOCAPS = (
    "https://raw.githubusercontent.com/cdjkim/audiocaps/d004db3ea1b01cf4fd0347dd8d27db90cadc8809/dataset"
)
_AUDIOSET = "https://storage.googleapis.com/us_audioset/youtube_corpus/v1/csv"
AUDIOCAPS = _by_split(
    _AUDIOCAPS,
    "{}.csv",
    train=(3_576_723, "sha256:c0c5223db682b3bf724ce7e7ce58d5b36929f74572e8526a7211f92d2eef7c8e"),
    val=(171_918, "sha256:dab1c96641d5f3053ddb99dca3949450da9a75737bda53e11cc0aa8b102be0c3"),
    test=(402_246, "sha256:b91c4b7ded2f4f6e7db5b9c4983dc1e1dca3d556f505b61e3fd65cac7e1c638a"),
)
AUDIOSET = {
    "classes": Source(
        _AUDIOSET,
        "class_labels_indices.csv",
        14_675,
        "sha256:cdd1049833c4b86127c2773ac0d14a2754b6a6d0d1798002ed5c66e699708429",
    ),
    "ontology": Source(
        "https://raw.githubusercontent.com/audioset/ontology/master",
        "ontology.json",
        342_780,
        "sha256:9c685f4403eecc3ca9be37fd7285cf212feaaea6ff7229d3e7ca89e0d1f2d15d",
    ),
    "segments": Source(
        _AUDIOSET,
        "unbalanced_train_segments.csv",
        101_468_408,
        "sha256:bb2dfd5e4f1ced39db9480633c510f813d7899f4b7472aa83a411b4a43a12698",
    ),
}
