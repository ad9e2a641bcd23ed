"""Reads and tags a folder with Google's own interpreter. Its arguments are MODEL FOLDER THREADS."""

import math
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from ai_edge_litert.interpreter import Interpreter

# YAMNet hears 0.975 seconds at a time, every 0.48 seconds, at 16 kHz.
_PATCH = 15_600
_HOP = 7_680


def tag(interpreter: Interpreter, samples: np.ndarray) -> np.ndarray:
    """(patches, classes), over the patches that divcap takes."""
    if len(samples) < _PATCH:
        padded_length = _PATCH
    else:
        padded_length = _PATCH + _HOP * math.ceil((len(samples) - _PATCH) / _HOP)
    samples = np.pad(samples, (0, padded_length - len(samples)))
    input_index = interpreter.get_input_details()[0]["index"]
    output_index = interpreter.get_output_details()[0]["index"]
    scores = []
    for start in range(0, len(samples) - _PATCH + 1, _HOP):
        interpreter.set_tensor(input_index, samples[start : start + _PATCH])
        interpreter.invoke()
        scores.append(interpreter.get_tensor(output_index)[0])
    return np.array(scores)


def main(model: str, folder: str, threads: str) -> None:
    interpreter = Interpreter(model, num_threads=int(threads))
    interpreter.allocate_tensors()
    for path in sorted(Path(folder).iterdir()):
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        scores = tag(interpreter, soxr.resample(samples.mean(axis=1), rate, 16_000))
        print(path.name, scores.mean(axis=0).argmax())


if __name__ == "__main__":
    main(*sys.argv[1:])
