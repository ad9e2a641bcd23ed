"""Turns the "dials", which are the flags `-n`, `--sigma` and `--diversity`, into decoding options."""

from typing import Any

from divcap.models.decoding_options import Decoding


def sigma_options(method: str, sigma: float) -> dict[str, Any]:
    """The options that give each caption its own draw of z, in a decoding that now uses `method`.

    `beam` takes all its captions from one search, and so from one draw. It therefore becomes `noise`, which
    searches once for each draw. At σ=0 those searches would all be the same, so `beam` stays.
    """
    if method == "beam" and sigma != 0:
        return {"method": "noise", "sigma": sigma}
    return {"method": method, "sigma": sigma}


def dial_options(
    decoding: Decoding,
    captions: int | None = None,
    sigma: float | None = None,
    diversity: float | None = None,
) -> dict[str, Any]:
    """The options to change in `decoding`. A dial that is None changes nothing."""
    options: dict[str, Any] = {}
    if captions is not None:
        # If fewer captions than usual are asked for, decode the model's usual set and return its first ones.
        options |= {"captions": captions, "set_size": max(decoding.set_size, decoding.captions)}
    if sigma is not None:
        options |= sigma_options(decoding.method, sigma)
    if diversity is not None:
        options |= {"method": "select", "diversity": diversity}
    return options
