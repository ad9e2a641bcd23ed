"""`divcap data`: fetch Clotho and the pretrained weights."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from datamodules.download.catalog import SPLITS
from divcap.errors import DivcapError


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="divcap data",
        description="Fetch Clotho v2.1 (7 GB) and the CNN10 weights. Run it again to continue a transfer.",
    )
    add = parser.add_argument
    add("--data-root", type=Path, default="data", metavar="DIR", help="where to put them (default: data)")
    add("--tags", action="store_true", help="fetch only the captions and tags of tagged Clotho (3 MB)")
    add("--general", action="store_true", help="fetch only what `make general` trains on (110 MB)")
    add("--splits", nargs="+", choices=SPLITS, default=SPLITS, help="Clotho's splits (default: all)")
    add(
        "--weights",
        choices=["cnn10", "cnn14", "yamnet", "none"],
        help="default: cnn10; none with --tags. yamnet, for the built-in model, goes to your cache",
    )
    add("--weights-only", action="store_true", help="fetch the weights without Clotho")
    add(
        "--mirror",
        metavar="URL_OR_FOLDER",
        help="holds the files under their official names (default: $DIVCAP_MIRROR)",
    )
    options = parser.parse_args(arguments)
    if options.weights_only and (options.tags or options.general or options.weights == "none"):
        parser.error("--weights-only goes with neither --tags, --general nor --weights none")
    from datamodules.download import fetching, layout

    weights = options.weights or ("yamnet" if options.general else "none" if options.tags else "cnn10")
    audio = not (options.tags or options.general)
    steps: list[tuple[bool, Callable[..., object]]] = [
        (not options.weights_only, partial(fetching.fetch_clotho, splits=options.splits, audio=audio)),
        (options.tags, fetching.fetch_tags),
        (options.general, fetching.fetch_ontology),
        (options.general, fetching.fetch_audiocaps),
        (weights != "none", partial(fetching.fetch_weights, name=weights)),
    ]
    # Every step is tried, so that someone with no network gets the whole list of files at once.
    failures = []
    for step in (step for wanted, step in steps if wanted):
        try:
            step(options.data_root, mirror=options.mirror)
        except DivcapError as error:
            failures.append(str(error))
    if failures:
        raise DivcapError("\n".join(failures))
    if not options.weights_only:
        print(f"The data is in {options.data_root}.")
    if weights != "none":
        print(f"The weights are in {layout.weights_folder(options.data_root, weights)}.")
    return 0
