"""`divcap data`: fetch Clotho and the pretrained weights."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from datamodules.download import catalog, layout
from divcap.errors import DivcapError
from divcap.files.sources import Source


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    from datamodules.download.fetching import require_whole_tags
    from datamodules.download.official import require_official

    steps = _downloads(options)
    steps.append(partial(require_official, _small_files(options)))
    if options.tags:
        steps.append(partial(require_whole_tags, options.data_root))
    # Every step is tried, so that someone with no network gets the whole list of files at once.
    failures = []
    for step in steps:
        try:
            step()
        except DivcapError as error:
            failures.append(str(error))
    if failures:
        raise DivcapError("\n".join(failures))
    if not options.weights_only:
        print(f"The data is in {options.data_root}.")
    if options.weights != "none":
        print(f"The weights are in {layout.weights_folder(options.data_root, options.weights)}.")
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="divcap data",
        description="Fetch Clotho v2.1 (7 GB) and the CNN10 weights. Run it again to continue a transfer.",
    )
    add = parser.add_argument
    add("--data-root", type=Path, default="data", metavar="DIR", help="where to put them (default: data)")
    add("--tags", action="store_true", help="fetch only the captions and tags of tagged Clotho (3 MB)")
    add("--general", action="store_true", help="fetch only what `make general` trains on (110 MB)")
    add("--splits", nargs="+", choices=catalog.SPLITS, default=catalog.SPLITS, help="(default: all)")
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
    if options.weights is None:
        options.weights = _default_weights(options)
    return options


def _default_weights(options: argparse.Namespace) -> str:
    if options.general:
        return "yamnet"
    return "none" if options.tags else "cnn10"


def _downloads(options: argparse.Namespace) -> list[Callable[[], object]]:
    from datamodules.download import fetching

    fetchers: list[Callable[..., object]] = []
    if not options.weights_only:
        needs_audio = not options.tags and not options.general
        fetchers.append(partial(fetching.fetch_clotho, splits=options.splits, audio=needs_audio))
    if options.tags:
        fetchers.append(fetching.fetch_tags)
    if options.general:
        fetchers += [fetching.fetch_ontology, fetching.fetch_audiocaps]
    if options.weights != "none":
        fetchers.append(partial(fetching.fetch_weights, name=options.weights))
    return [partial(fetch, options.data_root, mirror=options.mirror) for fetch in fetchers]


def _small_files(options: argparse.Namespace) -> dict[Path, Source]:
    """The tables and weights that were asked for. Fetching leaves those that were there unchecked."""
    root = options.data_root
    files = {}
    if not options.weights_only:
        for split in options.splits:
            files[layout.clotho_table(root, split)] = catalog.CLOTHO_CAPTIONS[split]
            files[layout.clotho_metadata(root, split)] = catalog.CLOTHO_METADATA[split]
    if options.general:
        for source in catalog.AUDIOCAPS.values():
            files[root / "audiocaps" / source.name] = source
        for source in (catalog.AUDIOSET["classes"], catalog.AUDIOSET["ontology"]):
            files[root / "audioset" / source.name] = source
    if options.weights in catalog.WEIGHTS:
        source = catalog.WEIGHTS[options.weights]
        files[layout.weights_folder(root, options.weights) / source.name] = source
    return files
