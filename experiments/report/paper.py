"""The figures of Mei et al., "Diverse Audio Captioning via Adversarial Training", on Clotho's audio.

The paper does not say which of a clip's five captions its CIDEr scores, so it stands under `cider_d_mean`.
"""

_KEYS = ("bleu_4", "cider_d_mean", "spider", "vocab_size", "mbleu_4", "div_1", "div_2")


def _row(*figures: float) -> dict[str, float]:
    return dict(zip(_KEYS, figures, strict=True))


TABLE_1 = {
    "MLE": _row(0.162, 0.393, 0.256, 746, 0.793, 0.310, 0.361),
    "λ=1": _row(0.122, 0.295, 0.199, 818, 0.615, 0.335, 0.442),
    "λ=0.7": _row(0.138, 0.326, 0.216, 776, 0.661, 0.326, 0.413),
    "λ=0.5": _row(0.148, 0.347, 0.229, 763, 0.647, 0.320, 0.413),
    "λ=0.3": _row(0.157, 0.366, 0.240, 560, 0.703, 0.291, 0.371),
    "λ=0": _row(0.155, 0.362, 0.236, 218, 0.792, 0.225, 0.345),
}

TABLE_2 = {
    "naturalness only": _row(0.047, 0.071, 0.054, 642, 0.156, 0.591, 0.824),
    "semantic only": _row(0.000, 0.012, 0.025, 224, 0.715, 0.096, 0.269),
    "CIDEr only": TABLE_1["λ=0"],
}
