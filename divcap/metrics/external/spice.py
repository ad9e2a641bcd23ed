"""SPICE, through the jar that pycocoevalcap ships and CoreNLP's jars in the user's cache."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.external.java import INSTALL, Java, failure_line, find_java, metrics_folder, packaged_jar

JAVA_VERSIONS = (8, 13)
"""The jar writes its output through the JavaScript engine that later versions dropped."""

CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
_NO_SCORE = "it did not write a score for every clip"


def corenlp_jars() -> list[Path]:
    return [metrics_folder() / "corenlp" / name for name in CORENLP_JARS]


def find_spice() -> tuple[Java, list[Path]]:
    """Java and the class path. The error names everything that is missing."""
    jars = corenlp_jars()
    problems = []
    if not all(jar.is_file() for jar in jars):
        problems.append(f"needs the CoreNLP 3.6.0 models in {jars[0].parent}; {INSTALL}")
    try:
        java = find_java(*JAVA_VERSIONS)
    except DivcapError as error:
        problems.append(str(error))
    if problems:
        raise DivcapError(". It also ".join(problems))
    # The jar's manifest adds the other libraries that lie beside it.
    return java, [packaged_jar("spice/spice-1.0.jar"), *jars]


def score_spice(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[float, np.ndarray]:
    """The mean F-score, and each clip's. Captions are words joined by spaces."""
    java, jars = find_spice()
    items = []
    for number, (candidate, own_references) in enumerate(zip(candidates, references, strict=True)):
        items.append({"image_id": number, "test": candidate, "refs": list(own_references)})
    with tempfile.TemporaryDirectory(prefix="divcap-spice-") as folder:
        request = Path(folder, "captions.json")
        answer = Path(folder, "scores.json")
        request.write_text(json.dumps(items), encoding="ascii")
        # The jar's -cache option is not used: it needs a native library, which the jar lacks for Arm.
        program = ("-Xmx8G", "-cp", os.pathsep.join(map(str, jars)), "edu.anu.spice.SpiceScorer")
        command = java.command(*program, request, "-out", answer, "-silent")
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode != 0 or not answer.is_file():
            raise _failure(jars, failure_line(done.stdout + done.stderr))
        try:
            results = json.loads(answer.read_bytes())
            found = {int(result["image_id"]): result["scores"]["All"]["f"] for result in results}
            clips = np.array([float(found[number]) for number in range(len(items))])
        except (ValueError, KeyError, TypeError) as error:
            raise _failure(jars, _NO_SCORE) from error
    if not np.isfinite(clips).all():
        raise _failure(jars, _NO_SCORE)
    return float(clips.mean()), clips


def _failure(jars: list[Path], cause: str) -> DivcapError:
    return DivcapError(
        f"{jars[0]} failed: {cause}. It needs up to 8 GB of memory; "
        f"if CoreNLP is damaged, delete {jars[-1].parent} and {INSTALL}"
    )
