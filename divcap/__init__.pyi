from .captioner import Captioner as Captioner
from .errors import DivcapError as DivcapError
from .library.library import Library as Library
from .library.searching import SearchResult as SearchResult
from .listening.taggers import Tagger as Tagger
from .models.interfaces import Decoder as Decoder
from .models.interfaces import Encoder as Encoder
from .models.interfaces import Memory as Memory
from .registry import register_decoder as register_decoder
from .registry import register_encoder as register_encoder
from .registry import register_metric as register_metric
from .registry import register_reward as register_reward
from .registry import register_tagger as register_tagger
from .rewards.interfaces import Critic as Critic
from .rewards.interfaces import Reward as Reward
from .rewards.interfaces import Verdict as Verdict
from .text.captions import Captions as Captions

__version__: str
