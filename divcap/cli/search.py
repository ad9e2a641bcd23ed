"""`divcap search`: find sounds in a catalog, by words or by example."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from divcap.messages import warn


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap search",
        description="Find sounds in a catalog, which `divcap caption FOLDER --format catalog -o FILE` makes. "
        "Each line has a score, a file and its caption, the best first.",
    )
    add = parser.add_argument
    add("catalog", type=Path, metavar="CATALOG", help="such as library.csv")
    add("words", nargs="*", metavar="WORDS", help='what you are looking for, such as "waves on a beach"')
    add("--like", metavar="FILE", help="find what sounds like this file, from the catalog or from anywhere")
    add("-n", type=int, default=10, help="how many files to list (default: 10)")
    add("--json", action="store_true", help="print a list of objects with file_name, score and caption")
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if bool(options.words) == (options.like is not None):
        parser.error("give either words to search for, or --like FILE")
    from divcap.library.library import Library

    library = Library(options.catalog)
    if options.like is None:
        results = library.search(" ".join(options.words), options.n)
    else:
        results = library.like(options.like, options.n)

    absent = len(library.snapshot().absent_rows)
    if absent:
        warn(f"{options.catalog}: files that are missing or unreadable were left out: {absent:,}")
    if options.json:
        print(json.dumps([asdict(result) for result in results], indent=2))
    else:
        width = max((len(result.file_name) for result in results), default=0)
        for result in results:
            print(f"{result.score:.3f}  {result.file_name:{width}}  {result.caption}")
    return 0
