"""`divcap install-metrics`: fetch what the metrics of `divcap score --full` lack."""

import argparse
import os
from collections.abc import Callable, Collection
from functools import partial

from divcap.errors import DivcapError
from divcap.messages import warn
from divcap.metrics.external import installing
from divcap.metrics.external.fense import FENSE_MODEL
from divcap.metrics.external.full import FULL_METRICS, choose_metrics, missing_scorers, unavailable_metrics
from divcap.metrics.external.sentences import SENTENCE_MODEL
from divcap.metrics.judge.reading import LANGUAGE_MODEL


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="divcap install-metrics",
        description="Install what is missing of Java 11, CoreNLP 3.6.0 and the pretrained models, into your "
        "caches. The exit status is 0 when every chosen metric can run.",
    )
    add = parser.add_argument
    add("metrics", nargs="*", metavar="METRIC", help=f"any of {', '.join(FULL_METRICS)} (default: all)")
    add("--check", action="store_true", help="only report what is missing")
    add("--maven", metavar="URL", default=installing.MAVEN_CENTRAL, help="a Maven mirror, for CoreNLP")
    options = parser.parse_args(arguments)
    wanted = choose_metrics(options.metrics if options.metrics else None)
    if not options.check:
        for name, install in _steps(missing_scorers(wanted), options.maven).items():
            # One source being down should not keep the other metrics from working.
            try:
                install()
            except DivcapError as error:
                warn(f"cannot install {name}: {error}")
    unavailable = unavailable_metrics(wanted)
    for metric in wanted:
        if metric in unavailable:
            print(f"{metric}: unavailable: {unavailable[metric]}")
        else:
            print(f"{metric}: ready")
    return 1 if unavailable else 0


def _steps(missing: Collection[str], maven: str) -> dict[str, Callable[[], None]]:
    """What installs each thing that the `missing` scorers need."""
    steps: dict[str, Callable[[], None]] = {}
    # A Java that the user chose would be used whatever is installed here.
    if ("meteor" in missing or "spice" in missing) and not os.environ.get("DIVCAP_JAVA"):
        steps["Java"] = installing.install_java
    if "spice" in missing:
        steps["CoreNLP"] = partial(installing.install_corenlp, maven)
    if "similarity" in missing or "meaning" in missing:
        steps["the sentence model"] = SENTENCE_MODEL.install
    if "flaws" in missing:
        steps["the judge's language model"] = LANGUAGE_MODEL.install
    if "fense_similarity" in missing:
        steps["FENSE's sentence model"] = FENSE_MODEL.install
    if "fense_errors" in missing:
        steps["FENSE's error detector"] = installing.install_detector
    return steps
