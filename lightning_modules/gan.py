"""Stage 4: adversarial training with self-critical policy gradients."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from datamodules.base import CaptionDataModule
from datamodules.batches import Batch, encode_captions
from divcap.decoding.noise import around_modes
from divcap.decoding.recorded import RecordedRollouts
from divcap.errors import DivcapError
from divcap.models.critics import Discriminator
from divcap.models.decoding_options import Noise
from divcap.models.interfaces import Memory
from divcap.models.storage import load_discriminator
from divcap.registry import REWARDS
from divcap.rewards.interfaces import EncodedBatch, RewardContext
from divcap.rewards.mixture import RewardMixture, paper_weights
from divcap.rewards.policy import mean_of_others, policy_loss
from divcap.text.flaws import flaw_rates
from lightning_modules.stage import Values
from lightning_modules.training import TRAINING_ARGS, Optimization, Schedule, TrainingModule, require_range

# Indices into the list of optimizers.
GENERATOR = 0
CRITICS = 1


class GANCaptionModule(TrainingModule):
    __doc__ = f"""The paper's conditional GAN: one discriminator step, then one generator step.

    A callback may set `sigma` and `lambda_` at any time. The model decodes with the latest σ.

    Args:
        generator: The model folder that the semantic stage wrote.
        discriminator: The folder that the discriminator stage wrote.
        sigma: The standard deviation of z.
        lambda_: λ in r = λ(n + s) + (1 − λ)c.
        critic_learning_rate: The critics' peak learning rate; `learning_rate` is the generator's.
        decoder_learning_rate: The decoder's own peak rate. By default it is `learning_rate`, or a tenth of
            that for a pretrained decoder that is trained whole.
        reward_weights: Weights that replace or add to those of λ. A null drops the reward.
        reward_options: Each reward's options, such as `{{naturalness: {{fakes: [sampled, greedy]}}}}`.
        noise_per_step: Draw z for every word rather than once per caption.
        noise_modes: Draw z from this many modes of a mixture in turn; 0 is the paper's one Gaussian.
        draws: Noise draws, and so sampled captions, for each clip.
        baseline: The `greedy` caption of the same z, or the mean reward of the clip's `other_draws`.
        temperature: Of the policy that is sampled and trained.
        {TRAINING_ARGS}
    """

    stage = "gan"
    default_decoding = Noise()

    def __init__(
        self,
        *,
        generator: str,
        discriminator: str | None = None,
        sigma: float = 1.0,
        lambda_: float = 1.0,
        critic_learning_rate: float = 1e-4,
        decoder_learning_rate: float | None = None,
        reward_weights: dict[str, float | None] | None = None,
        reward_options: dict[str, dict[str, Any]] | None = None,
        noise_per_step: bool = False,
        noise_modes: int = 0,
        draws: int = 1,
        baseline: Literal["greedy", "other_draws"] = "greedy",
        temperature: float = 1.0,
        learning_rate: float = 1e-4,
        schedule: Schedule = "constant",
        warmup_epochs: float = 0.0,
        weight_decay: float = 0.0,
        gradient_clip_val: float | None = 2.0,
        accumulate_grad_batches: int = 1,
        frame_masking: bool = True,
        frame_dropout: float = 0.0,
        seed: int = 0,
        decoding: dict[str, Any] | None = None,
        metrics: list[str] | None = None,
    ) -> None:
        optimization = Optimization(
            learning_rate, schedule, warmup_epochs, weight_decay, gradient_clip_val, accumulate_grad_batches
        )
        super().__init__(optimization, frame_masking, frame_dropout, seed, decoding, metrics)
        self.given_weights = reward_weights or {}
        self.sigma = sigma
        self.lambda_ = lambda_
        require_range("critic_learning_rate", critic_learning_rate, 0)
        require_range("draws", draws, 2 if baseline == "other_draws" else 1)
        require_range("noise_modes", noise_modes, 0, draws)  # A mode that is never drawn is never trained.
        require_range("temperature", temperature, 0.01)
        self.learning_rates.append(critic_learning_rate)
        self.give_rates(decoder=decoder_learning_rate)
        self.generator_folder = generator
        self.discriminator_folder = discriminator
        self.reward_options = reward_options or {}
        if self.reward_weights.get("distinctness") and draws < 2:
            raise DivcapError(
                "the distinctness reward compares a clip's draws, so model.draws must be at least 2"
            )
        self.noise_per_step = noise_per_step
        self.noise_modes = noise_modes
        self.draws = draws
        self.baseline = baseline
        self.temperature = temperature
        self._rollouts = RecordedRollouts()
        self.example_caption: str | None = None
        """The greedy caption of the latest batch's first clip, for the console."""

    @property
    def sigma(self) -> float:
        return self.hparams["sigma"]

    @sigma.setter
    def sigma(self, value: float) -> None:
        require_range("sigma", value, 0, 1000)
        self.hparams["sigma"] = float(value)
        if self._is_built and "sigma" not in self._decoding:
            self.model.decoding = replace(self.model.decoding, sigma=float(value))

    @property
    def lambda_(self) -> float:
        return self.hparams["lambda_"]

    @lambda_.setter
    def lambda_(self, value: float) -> None:
        require_range("lambda_", value, 0, 1)
        weighs_nothing = all(name in self.given_weights for name in paper_weights(value))
        if weighs_nothing and value != 1:
            raise DivcapError(f"λ is {value:g}, but model.reward_weights sets all three weights that λ would")
        self.hparams["lambda_"] = float(value)
        self.reward_weights = paper_weights(value) | self.given_weights
        if self._is_built:
            self.rewards.weigh(self.reward_weights)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        # A callback may have changed these directly in `hparams`. The setters check and apply them.
        self.sigma = self.hparams["sigma"]
        self.lambda_ = self.hparams["lambda_"]
        terms = " + ".join(f"{weight:g} {name}" for name, weight in self.rewards.weights.items() if weight)
        self.model.training_facts["method"] = f"maximum likelihood, then reward {terms} at σ={self.sigma:g}"

    def training_step(self, batch: Batch, batch_idx: int) -> Values:
        generator = self.model.generator
        clips = self.encode_for_training(batch)
        noise, uniforms = self.draw(len(clips.frames))
        memory = generator.join(clips.frames, clips.padding, noise)
        tokens, greedy_tokens = self.roll_out(memory, uniforms)
        sampled = generator.words(tokens)
        greedy = generator.words(greedy_tokens)
        clips = replace(clips, greedy=greedy)

        # Equation 5: the discriminator learns to tell human captions from generated ones.
        verdicts = self.rewards.verdicts(clips, sampled, greedy)
        if verdicts:
            self.update(torch.stack([verdict.loss for verdict in verdicts.values()]).sum(), CRITICS)

        # Equation 3: r = λ(n + s) + (1 − λ)c, for the sample and for its baseline.
        rewards = self.rewards(clips, sampled)
        baselines = self.rewards(clips, greedy) if self.baseline == "greedy" else mean_of_others(rewards)
        self.require_finite({f"{name} reward": rewards[name] + baselines[name] for name in rewards})

        # Equation 4: ∇ = (r(sample) − r(baseline)) ∇ log p(sample).
        likelihood = generator.token_likelihood(tokens, memory, self.temperature)
        loss = policy_loss(likelihood.log_probability, rewards["total"] - baselines["total"])
        self.update(loss, GENERATOR)

        self.example_caption = self.model.vocabulary.decode(greedy[0, 0].tolist())
        values: Values = {"loss": loss, "entropy": likelihood.entropy}
        for name in rewards:
            values[f"reward/{name}/sample"] = rewards[name].mean()
            values[f"reward/{name}/baseline"] = baselines[name].mean()
        for name, verdict in verdicts.items():
            values[f"accuracy/{name}"] = verdict.accuracy
            values[f"critic_loss/{name}"] = verdict.loss
        values |= flaw_rates(sampled.cpu().numpy(), self.model.vocabulary)
        return self.logged(values)

    def draw(self, clips: int) -> tuple[Tensor, Tensor]:
        """Draw the noise z, and the uniform random numbers that choose the sampled words."""
        generator = self.model.generator
        noise = generator.draw_noise(clips, self.draws, per_step=self.noise_per_step)
        noise = self.sigma * around_modes(noise, self.noise_modes)
        uniforms = torch.rand(clips, self.draws, generator.max_tokens)
        return noise, uniforms

    def roll_out(self, memory: Memory, uniforms: Tensor) -> tuple[Tensor, Tensor]:
        """Sampled and greedy captions, without gradients."""
        captions = self._rollouts(self.model.generator, memory, uniforms, temperature=self.temperature)
        # Autocast has cached casts of the weights that carry no gradient. The training pass must cast anew.
        torch.clear_autocast_cache()
        return captions

    def build(self, data: CaptionDataModule) -> None:
        model = self.starting_model(self.generator_folder)
        self.model = model
        discriminator = self._starting_discriminator()
        references, reference_clips = encode_captions(
            data.clips("train"), model.vocabulary, model.generator.max_tokens
        )
        context = RewardContext(model, discriminator, references, reference_clips)
        self.rewards = RewardMixture(context, self.reward_weights, self.reward_options)
        # The model will decode by noise, with the pretrained model's beam size and ban on repeats.
        # The `decoding` option is applied after this, and can change them.
        model.decode_with({"method": "noise"})
        rules = {name: getattr(model.decoding, name) for name in ("beam_size", "block_repeats")}
        noise = {"sigma": self.sigma, "noise_per_step": self.noise_per_step, "noise_modes": self.noise_modes}
        model.decoding = Noise().changed(rules | noise)

    def _starting_discriminator(self) -> Discriminator | None:
        """The pretrained discriminator. A module that was loaded from a checkpoint gets an untrained one
        here, which `setup` fills with the checkpoint's weights."""
        if options := self._restored.get("discriminator"):
            return Discriminator(len(self.model.vocabulary), **options)
        if self.discriminator_folder:
            return load_discriminator(Path(self.discriminator_folder), self.model.vocabulary)
        return None

    def deciding(self, settings: dict[str, Any], data: CaptionDataModule) -> dict[str, Any]:
        for name, weight in self.reward_weights.items():
            if weight is not None:
                settings = settings | REWARDS.fingerprint(name)
        return super().deciding(settings, data)

    def trained_parts(self) -> list[nn.Module]:
        critics = self.rewards.critics
        return [self.model.generator, nn.ModuleDict(critics)] if critics else [self.model.generator]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        discriminators = [part for part in self.modules() if isinstance(part, Discriminator)]
        checkpoint["discriminator"] = discriminators[0].options if discriminators else None

    def on_train_start(self) -> None:
        super().on_train_start()

        def training_clips() -> Iterator[EncodedBatch]:
            return (self.encode(batch.to(self.device)) for batch in self.data.training_clips_once())

        self.reseed("rewards")
        self.rewards.before_training(training_clips)

    def on_train_end(self) -> None:
        self._rollouts = RecordedRollouts()  # This frees the GPU memory of the old CUDA graphs.

    def setup(self, stage: str) -> None:
        super().setup(stage)
        # The gradient must come from the distribution that was sampled, so there is no dropout.
        # A recurrent layer with no dropout stays in training mode, which cuDNN's backward pass needs.
        for part in self.modules():
            part.training = isinstance(part, nn.RNNBase) and part.dropout == 0
