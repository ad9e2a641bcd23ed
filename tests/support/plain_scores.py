"""Coverage, retrieval and Self-BLEU, written slowly from their definitions, for lower-case captions."""

import math
from collections import Counter
from statistics import mean

from divcap.text.words import FUNCTION_WORDS, stem


def ngrams(caption, n):
    words = caption.split()
    return Counter(tuple(words[start : start + n]) for start in range(len(words) - n + 1))


def idf_among(documents):
    """Each document is a collection of terms."""
    holders = Counter(term for terms in documents for term in set(terms))
    return lambda term: math.log(len(documents) / max(holders[term], 1))


def unit_vector(counts, idf):
    weights = {term: count * idf(term) for term, count in counts.items()}
    norm = math.hypot(*weights.values())
    return {term: weight / norm for term, weight in weights.items() if weight}


def ngram_idf(references):
    documents = []
    for captions in references:
        documents.append(
            [ngram for caption in captions for n in (1, 2, 3, 4) for ngram in ngrams(caption, n)]
        )
    return idf_among(documents)


def cider_of_pair(caption, reference, idf):
    total = 0
    for n in (1, 2, 3, 4):
        ours = {ngram: count * idf(ngram) for ngram, count in ngrams(caption, n).items()}
        theirs = {ngram: count * idf(ngram) for ngram, count in ngrams(reference, n).items()}
        shared = sum(min(ours.get(ngram, 0), weight) * weight for ngram, weight in theirs.items())
        if shared:
            total += shared / (math.hypot(*ours.values()) * math.hypot(*theirs.values()))
    gap = len(caption.split()) - len(reference.split())
    return 10 * total / 4 * math.exp(-(gap**2) / (2 * 6**2))


def coverage(predictions, references):
    """For each clip."""
    idf = ngram_idf(references)
    scores = []
    for captions, said in zip(predictions, references, strict=True):
        best = [max(cider_of_pair(caption, reference, idf) for caption in captions) for reference in said]
        scores.append(mean(best))
    return scores


def content_stems(text):
    return Counter(stem(word) for word in text.split() if word not in FUNCTION_WORDS)


def retrieval_at_10(predictions, references):
    """For each clip, whether each of its captions finds it."""
    documents = [content_stems(" ".join(captions)) for captions in references]
    idf = idf_among(documents)
    vectors = [unit_vector(document, idf) for document in documents]

    def finds(caption, clip):
        query = unit_vector(content_stems(caption), idf)
        cosines = [sum(weight * vector.get(term, 0) for term, weight in query.items()) for vector in vectors]
        rank = sum(cosine >= cosines[clip] - 1e-12 for cosine in cosines)
        return cosines[clip] > 0 and rank <= 10

    return [[finds(caption, clip) for caption in captions] for clip, captions in enumerate(predictions)]


def smoothed_bleu(caption, references):
    """NLTK's `sentence_bleu` with smoothing method 1, which counts 0.1 for an order that has no match."""
    precisions = []
    for n in (1, 2, 3, 4):
        allowed = Counter()
        for reference in references:
            allowed |= ngrams(reference, n)
        counts = ngrams(caption, n)
        matched = (counts & allowed).total()
        if n == 1 and matched == 0:
            return 0
        precisions.append((matched or 0.1) / max(counts.total(), 1))
    length = len(caption.split())
    closest = min((len(each.split()) for each in references), key=lambda other: (abs(other - length), other))
    return math.prod(precisions) ** 0.25 * min(1, math.exp(1 - closest / length))


def self_bleu(captions):
    """For each caption."""
    return [
        smoothed_bleu(caption, captions[:place] + captions[place + 1 :]) if caption else 1
        for place, caption in enumerate(captions)
    ]
