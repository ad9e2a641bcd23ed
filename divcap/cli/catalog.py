"""`divcap caption --format catalog`: make a catalog, or bring one up to date."""

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from divcap.library.model import CatalogModel
from divcap.library.updating import CatalogUpdate, describe_once, update_catalog
from divcap.messages import warn

if TYPE_CHECKING:
    from divcap.captioner import Captioner

_OPTIONS_THAT_CHANGE_CAPTIONS = ("seed", "sigma", "diversity", "style", "window", "track")


def make_catalog(
    options: argparse.Namespace, load: Callable[[], "Captioner"], show: Callable[[str], None]
) -> int:
    """The exit status. `options` are those of `divcap caption`, and `show` writes to standard output."""
    chosen = {name: getattr(options, name) for name in _OPTIONS_THAT_CHANGE_CAPTIONS}
    model = CatalogModel(load, is_built_in=options.model is None, options=chosen)
    if options.output is None:
        update = describe_once(options.inputs, model)
        show(update.table.text())
    else:
        update = update_catalog(options.inputs, options.output, model, force=options.force)
    if update.corrected and not update.has_embeddings:
        warn(
            "your captions are kept, but they do not spread to similar sounds. "
            "Finding those needs YAMNet's embeddings, and this model does not use YAMNet"
        )
    print(_summary(update), file=sys.stderr)
    return 1 if update.scan.failures else 0


def _summary(update: CatalogUpdate) -> str:
    counts = {
        "moved or renamed": update.moved,
        "missing": update.missing,
        "captioned by you": update.corrected,
        "with a caption spread from yours": update.spread,
    }
    details = [f"{count:,} {what}" for what, count in counts.items() if count]
    text = f"Listened to {update.listened:,} {'file' if update.listened == 1 else 'files'}"
    if update.scan.unreadable_names:
        text += f"; {len(update.scan.unreadable_names):,} could not be read"
    text += f". The catalog has {len(update.table.rows):,}"
    text += f": {', '.join(details)}." if details else "."
    skipped = len(update.scan.not_sound)
    if skipped:
        text += f" Skipped {skipped:,} that {'is' if skipped == 1 else 'are'} not sound."
    return text
