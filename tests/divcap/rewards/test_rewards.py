from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from divcap import register_reward
from divcap.decoding.rollout import greedy
from divcap.errors import DivcapError
from divcap.models.critics import Discriminator
from divcap.models.generator import join_captions
from divcap.models.weights import weights_digest
from divcap.registry import REWARDS
from divcap.rewards.interfaces import EncodedBatch, RewardContext
from divcap.rewards.mixture import RewardMixture, paper_weights
from divcap.text.cider import CiderReferences
from tests.support.tiny_models import (
    CAPTION_CLIPS,
    CAPTIONS,
    next_log_probabilities,
    random_captions,
    random_frames,
    tiny_model,
)

FAKE = random_captions((3, 2, 9), 15)


@pytest.fixture
def context():
    model = tiny_model()
    references = model.vocabulary.encode(CAPTIONS, 10)
    return RewardContext(model, Discriminator(len(model.vocabulary), width=8), references, CAPTION_CLIPS)


@pytest.fixture
def batch(context):
    captions = torch.from_numpy(context.references).view(3, 2, -1)
    return EncodedBatch(*random_frames([5, 3, 7]), captions, torch.arange(3))


def rewards_of(name, context, batch, texts):
    """Every clip gets the same captions."""
    captions = torch.from_numpy(context.model.vocabulary.encode(texts, 12)).expand(3, -1, -1)
    return REWARDS.build({"name": name}, context)(batch, captions)


def test_cider_rewards_the_clip_s_own_words_and_for_ending_well(context, batch):
    texts = ["rain falls on a roof", "rain falls on a roof and a", "birds sing"]
    scores = rewards_of("cider", context, batch, texts)
    assert scores[1, 0] > scores[1, 1] > scores[1, 2] == 0
    assert scores[:, 2].argmax() == 2
    reordered = rewards_of("cider", context, replace(batch, clip_ids=torch.tensor([2, 1, 1])), texts)
    assert torch.equal(reordered, scores[[2, 1, 1]])


def test_distinctness_rewards_unshared_phrases(context, batch):
    texts = ["rain falls on a roof", "rain falls on a roof", "birds sing while an engine idles"]
    assert rewards_of("distinctness", context, batch, texts)[0].tolist() == [0, 0, 1]


def test_fluency_penalises_repeats_and_dangling_ends(context, batch):
    texts = ["a dog barks", "a dog and a dog", "a dog barks a dog barks", "a dog and", ""]
    assert rewards_of("fluency", context, batch, texts)[0].tolist() == [1, 0.5, 0, 0, -1]


@pytest.mark.parametrize("lambda_", [0.0, 0.3, 1.0])
def test_the_mixture_is_equation_3(context, batch, lambda_):
    scores = RewardMixture(context, paper_weights(lambda_), {})(batch, FAKE)
    n, s = context.discriminator(FAKE).sigmoid(), context.model.semantic(batch.frames, batch.padding, FAKE)
    c = REWARDS.build({"name": "cider"}, context)(batch, FAKE)
    torch.testing.assert_close(scores["total"], lambda_ * (n + s) + (1 - lambda_) * c)
    assert not scores["total"].requires_grad


def test_the_discriminator_s_loss_is_equation_5_without_filler_rows(context, batch):
    batch.captions[0, 1] = batch.captions[1, 1] = batch.captions[2, 1] = 0
    verdict = RewardMixture(context, {"naturalness": 1}, {}).verdicts(batch, FAKE, FAKE[:, :1])["naturalness"]
    human, fake = (context.discriminator(each).sigmoid() for each in (batch.captions[:, 0], FAKE))
    torch.testing.assert_close(verdict.loss, -human.log().mean() - (1 - fake).log().mean())


def test_a_critic_learns_while_the_evaluator_stays_frozen(context, batch):
    name, options = "naturalness", {"fakes": ["sampled", "greedy"]}
    mixture = RewardMixture(context, {"semantic": 1, name: 1, "cider": None}, {name: options})
    evaluator = weights_digest(context.model.semantic)
    optimizer = torch.optim.Adam([each for each in mixture.parameters() if each.requires_grad], lr=0.03)
    for _ in range(40):
        verdict = mixture.verdicts(batch, FAKE, F.pad(FAKE, (0, 2)))[name]
        optimizer.zero_grad()
        verdict.loss.backward()
        optimizer.step()
    assert verdict.accuracy > 0.8
    assert mixture(batch, batch.captions[:, :1])[name].mean() > mixture(batch, FAKE)[name].mean() + 0.3
    assert weights_digest(context.model.semantic) == evaluator
    assert set(mixture(batch, FAKE)) == {"semantic", name, "total"}


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ({"cider": 0, "fluency": None}, {}, "nothing to learn"),
        ({"cider": 1}, {"fluency": {}}, "reward_options names"),
        ({"cidre": 1}, {}, "no reward is named 'cidre'"),
        ({"naturalness": 1}, {"naturalness": {"fakes": ["beam"]}}, "list some of"),
    ],
)
def test_a_mistaken_mixture_is_explained(context, weights, options, message):
    with pytest.raises(DivcapError, match=message):
        RewardMixture(context, weights, options)


@pytest.mark.parametrize("name", ["naturalness", "semantic"])
def test_a_reward_says_which_network_it_lacks(context, name):
    context.model.semantic = None
    with pytest.raises(DivcapError, match="needs model"):
        RewardMixture(replace(context, discriminator=None), {name: 1}, {})


def test_distinctness_is_measured_against_the_other_draws_greedy_captions(context, batch):
    rain, birds = "rain falls on a roof", "birds sing while an engine idles"
    greedy = torch.from_numpy(context.model.vocabulary.encode([rain, birds], 10)).expand(
        len(batch.frames), -1, -1
    )
    assert rewards_of("distinctness", context, replace(batch, greedy=greedy), [rain, rain])[0].tolist() == [
        1,
        0,
    ]


def test_the_anchor_is_the_likelihood_and_stays_where_the_generator_began(context, batch):
    generator, anchor = context.model.generator, REWARDS.build({"name": "anchor"}, context)
    memory = generator.join(batch.frames, batch.padding, torch.zeros(3, 2, 1, 4))
    words = [word for word in FAKE[1, 1].tolist() if word]
    steps = [
        next_log_probabilities(generator, memory, 1, 1, words[:at])[word]
        for at, word in enumerate([*words, 0])
    ]
    generator.output.weight.data.zero_()
    torch.testing.assert_close(anchor(batch, FAKE)[1, 1], sum(steps))


def test_consensus_rewards_what_the_generator_said_when_the_stage_began(context, batch):
    generator = context.model.generator
    reward = REWARDS.build({"name": "consensus", "samples": 3, "temperature": 0.01}, context)
    said = greedy(generator, generator.join(batch.frames, batch.padding, torch.zeros(3, 1, 1, 4)))
    generator.output.weight.data.zero_()
    with torch.no_grad():
        reward.before_training(lambda: [batch])
    references = CiderReferences(said[:, 0].numpy(), np.arange(3), context.model.frequencies)
    captions = join_captions(said, FAKE)
    expected = references.score(captions.flatten(0, 1).numpy(), np.arange(3).repeat(3))
    assert expected.max() > 1
    np.testing.assert_allclose(reward(batch, captions).flatten(), expected, rtol=1e-5)


def test_consensus_keeps_each_clips_captions_wherever_the_clip_stands(context, batch):
    reward = REWARDS.build({"name": "consensus", "temperature": 2.0}, context)
    with torch.no_grad():
        reward.before_training(lambda: [batch])
    first = reward(batch, FAKE)
    backwards = replace(batch, clip_ids=batch.clip_ids.flip(0))
    assert first.any(dim=1).all() and torch.equal(reward(backwards, FAKE.flip(0)), first.flip(0))
    assert not torch.equal(reward(backwards, FAKE), first)


@pytest.mark.parametrize("options", [{"samples": 0}, {"samples": 1.5}, {"temperature": 0}])
def test_consensus_refuses_options_that_cannot_sample(context, options):
    with pytest.raises(DivcapError, match="the reward 'consensus'"):
        REWARDS.build({"name": "consensus", **options}, context)


@pytest.mark.parametrize("name", ["distinctness", "fluency"])
def test_a_single_word_earns_nothing(context, batch, name):
    texts = [
        ["rain", "a dog barks in the rain"],
        ["dog", "birds sing while an engine idles"],
        ["man", "heavy rain falls on a roof"],
    ]
    captions = context.model.vocabulary.encode([text for clip in texts for text in clip], 12)
    captions = torch.from_numpy(captions).view(3, 2, -1)
    scores = REWARDS.build({"name": name}, context)(batch, captions)
    assert scores[:, 0].tolist() == [0, 0, 0] and (scores[:, 1] > 0.9).all()


def test_a_critic_never_sees_the_unknown_word(context, batch):
    unknown, seen = context.model.vocabulary.unknown, []
    critic = REWARDS.build({"name": "naturalness"}, context)
    embedding = next(part for part in critic.modules() if isinstance(part, torch.nn.Embedding))
    embedding.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    captions = batch.captions.clone()
    captions[..., 1] = unknown
    critic.loss(replace(batch, captions=captions), FAKE, FAKE)
    assert seen[0].max() < unknown and (seen[0] != 0).sum() == (captions != 0).sum() + (FAKE != 0).sum()


def test_soundness_rewards_a_caption_that_reads_well(context, batch):
    texts = ["a dog barks and a man speaks", "a dog barks and a dog barks", "a man falls roof in", "rain"]
    sound, *others = rewards_of("soundness", context, batch, texts)[0]
    assert sound > 0.8 and max(others) < 0.2


def test_a_discriminator_that_hears_the_clip_prefers_its_own_captions(context, batch):
    torch.manual_seed(0)
    evaluator = weights_digest(context.model.semantic.eval())
    critic = REWARDS.build({"name": "naturalness", "hears_clip": True}, context)
    deaf = context.discriminator(FAKE).sigmoid()
    torch.testing.assert_close(critic(batch, FAKE), deaf)  # It starts as the pretrained one.
    optimizer = torch.optim.Adam(critic.parameters(), lr=0.03)
    for _ in range(80):
        optimizer.zero_grad()
        critic.loss(batch, FAKE, FAKE).loss.backward()
        optimizer.step()
    assert (critic(batch, batch.captions) > critic(batch, batch.captions.roll(-1, dims=0)) + 0.3).all()
    assert weights_digest(context.model.semantic) == evaluator


def function_reward(context, name, function, **options):
    register_reward(name)(function)
    return RewardMixture(context, {name: 2.0}, {name: options})


def test_a_function_gets_each_caption_s_text_with_its_clip_s_references(context, batch):
    def place(captions, references, *, absent):
        pairs = zip(captions, references, strict=True)
        return [theirs.index(caption) if caption in theirs else absent for caption, theirs in pairs]

    rewards = function_reward(context, "place", place, absent=-1)
    scores = rewards(replace(batch, clip_ids=torch.tensor([0, 2, 2])), batch.captions)
    assert scores["place"].tolist() == [[0, 1], [-1, -1], [0, 1]]
    assert torch.equal(scores["total"], 2 * scores["place"])


@pytest.mark.parametrize("result", [1.0, [1.0], None, ["good"] * 6])
def test_a_function_must_give_a_number_for_each_caption(context, batch, result):
    with pytest.raises(DivcapError, match="'constant' must give a list of 6 numbers"):
        function_reward(context, "constant", lambda captions, references: result)(batch, FAKE)


def test_a_function_s_options_are_checked_before_training(context):
    with pytest.raises(DivcapError, match=r"the reward 'optionless'.*colour"):
        function_reward(context, "optionless", lambda captions, references: [], colour="red")
