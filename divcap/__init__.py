"""Audio captioners whose captions are accurate and varied."""

from typing import TYPE_CHECKING

from divcap.lazy import lazy_attributes

if TYPE_CHECKING:
    from divcap.captioner import Captioner
    from divcap.errors import DivcapError
    from divcap.models.interfaces import Decoder, Encoder, Memory
    from divcap.registry import register_decoder, register_encoder, register_reward
    from divcap.rewards.interfaces import Critic, Reward, Verdict

__version__ = "0.1.0"

__all__ = [
    "Captioner",
    "Critic",
    "Decoder",
    "DivcapError",
    "Encoder",
    "Memory",
    "Reward",
    "Verdict",
    "register_decoder",
    "register_encoder",
    "register_reward",
]

# Imported on first use, so that the command line and scoring start without torch.
_HOMES = {
    "Captioner": "captioner",
    "Critic": "rewards.interfaces",
    "Decoder": "models.interfaces",
    "DivcapError": "errors",
    "Encoder": "models.interfaces",
    "Memory": "models.interfaces",
    "Reward": "rewards.interfaces",
    "Verdict": "rewards.interfaces",
    "register_decoder": "registry",
    "register_encoder": "registry",
    "register_reward": "registry",
}
__getattr__ = lazy_attributes(__name__, _HOMES)
