"""METEOR 1.5, through the jar that pycocoevalcap ships."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.external.java import Java, failure_line, find_java, packaged_jar


def find_meteor() -> tuple[Java, Path]:
    return find_java(8), packaged_jar("meteor/meteor-1.5.jar")


def score_meteor(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[float, np.ndarray]:
    """The corpus score (not the clips' mean), and each clip's. Captions are words joined by spaces."""
    java, jar = find_meteor()
    command = java.command("-Xmx2G", "-jar", jar, "-", "-", "-stdio", "-l", "en", "-norm")
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        try:
            statistics = []
            for candidate, own_references in zip(candidates, references, strict=True):
                statistics += _ask(process, ["SCORE", *own_references, candidate], lines=1)
            # The answer has a line for each clip, and a last one for the corpus.
            answers = _ask(process, ["EVAL", *statistics], lines=len(statistics) + 1)
            scores = [float(answer) for answer in answers]
        except (OSError, EOFError, ValueError) as error:
            log.seek(0)
            logged = log.read()
            cause = failure_line(logged if logged else str(error).encode())
            raise DivcapError(
                f"{jar} failed: {cause}. It needs 2 GB of memory; DIVCAP_JAVA can name another Java"
            ) from error
        finally:
            process.kill()
            with suppress(OSError):
                process.communicate()
    return scores[-1], np.array(scores[:-1])


def _ask(process: "subprocess.Popen[bytes]", fields: Sequence[str], lines: int) -> list[str]:
    assert process.stdin and process.stdout
    process.stdin.write(f"{' ||| '.join(fields)}\n".encode())
    process.stdin.flush()
    answers = []
    for _ in range(lines):
        answer = process.stdout.readline().decode().strip()
        if not answer:
            raise EOFError("it stopped without an answer")
        if not answer[0].isdigit():
            raise ValueError(answer)
        answers.append(answer)
    return answers
