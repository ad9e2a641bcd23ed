"""Which logit filters a decoding uses."""

from divcap.decoding.clips import DecodingTask
from divcap.decoding.filters import LogitFilter, filters_for
from divcap.decoding.spelling import Spelling
from divcap.models.decoding_options import Decoding, Select


def token_filters(task: DecodingTask, options: Decoding) -> list[LogitFilter]:
    """The filters that the options ask for, made to work on the tokens that the generator writes."""
    device = task.clips.frames.device
    word_filters = filters_for(task.model, options, task.clips.evidence, device)
    pieces = task.model.generator.pieces
    if pieces is None:
        return word_filters

    # Beam search applies boosts before its softmax and bans after it, so each kind has its own Spelling.
    boosts = [each for each in word_filters if not each.bans]
    bans = [each for each in word_filters if each.bans]
    filters: list[LogitFilter] = []
    if boosts:
        filters.append(Spelling(pieces, boosts, False, device))
    # Selection compares its candidates as words, so they must keep to the vocabulary even with no filter.
    if bans or (isinstance(options, Select) and not boosts):
        filters.append(Spelling(pieces, bans, True, device))
    return filters
