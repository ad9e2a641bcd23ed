"""Training's rollouts as CUDA graphs. A rollout is thousands of tiny kernels, which take a GPU less time to
run than they take Python to launch, so the launches are recorded once and replayed."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.decoding.rollout import part_pairs, roll_out_pairs, sample_and_greedy
from divcap.models.decoders.transformer import TransformerDecoder
from divcap.models.generator import Generator
from divcap.models.interfaces import Memory


class _Recording:
    """One function on inputs of fixed shapes. It reads whatever the weights hold when it is replayed."""

    def __init__(
        self, function: Callable[..., Tensor], inputs: Sequence[Tensor], earlier: "_Recording | None"
    ):
        self._inputs = [each.clone() for each in inputs]
        self._graph = torch.cuda.CUDAGraph()
        # Recordings can share one memory pool, since each result is copied out at once. The `thread_local`
        # mode keeps CUDA calls in NCCL's threads from aborting the recording.
        pool = None if earlier is None else earlier._graph.pool()
        recorder = torch.cuda.graph(self._graph, pool=pool, capture_error_mode="thread_local")
        function(*self._inputs)  # Libraries set themselves up on first use, which cannot be recorded.
        torch.clear_autocast_cache()  # A cached cast would be left out of the recording, and go stale.
        with recorder:
            self._output = function(*self._inputs)
        torch.clear_autocast_cache()

    def replay(self, inputs: Sequence[Tensor]) -> Tensor:
        for slot, each in zip(self._inputs, inputs, strict=True):
            slot.copy_(each)
        self._graph.replay()
        return self._output.clone()


class RecordedRollouts:
    """`sample_and_greedy`, for a generator that is rolled out many times. Only the Transformer on an NVIDIA
    GPU is recorded: another decoder's step may wait for the host."""

    def __init__(self) -> None:
        self._recordings: dict[Hashable, _Recording] = {}

    @torch.no_grad()
    def __call__(
        self, generator: Generator, memory: Memory, uniforms: Tensor, *, temperature: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        device = memory.frames.device
        if device.type != "cuda" or type(generator.decoder) is not TransformerDecoder:
            return sample_and_greedy(generator, memory, uniforms, temperature=temperature)

        def pairs(frames: Tensor, padding: Tensor, offsets: Tensor, uniforms: Tensor) -> Tensor:
            return roll_out_pairs(generator, Memory(frames, padding, offsets), uniforms, temperature)

        # Lengths are rounded up to a power of two, so that a few recordings serve every batch.
        length = memory.frames.shape[1]
        extra = 2 ** (length - 1).bit_length() - length
        inputs = (
            F.pad(memory.frames, (0, 0, 0, extra)),
            F.pad(memory.padding, (0, extra), value=True),
            memory.offsets,
            uniforms.to(device),
        )
        # A recording reads the weights at fixed addresses, so it is of no use once they have moved.
        addresses = tuple(weight.data_ptr() for weight in generator.parameters())
        forms = tuple((each.shape, each.dtype) for each in inputs)
        key = (temperature, forms, addresses)
        with torch.cuda.device(device):
            if key not in self._recordings:
                earlier = next(iter(self._recordings.values()), None)
                self._recordings[key] = _Recording(pairs, inputs, earlier)
            return part_pairs(self._recordings[key].replay(inputs))
