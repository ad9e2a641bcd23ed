"""The usual suffixes of files that hold a clip. Only its content says whether a file is sound."""

_SOUNDS = (
    "wav wave bwf w64 rf64 aif aiff aifc au caf flac wv tta ape ogg oga opus spx "
    "mp2 mp3 m4a m4b aac ac3 eac3 dts wma amr mka weba"
)
_VIDEOS = "mp4 m4v mov 3gp mkv webm avi wmv mpg mpeg mts m2ts mxf flv ogv"

AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_SOUNDS} {_VIDEOS}".split())
CLIP_SUFFIXES = AUDIO_SUFFIXES | {".npy"}


def is_file_name(name: str) -> bool:
    """Whether a clip's name ends in one of these suffixes."""
    _, dot, ending = name.rpartition(".")
    return f"{dot}{ending}".lower() in CLIP_SUFFIXES
