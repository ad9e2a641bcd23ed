import json
import shutil
import sys
from dataclasses import replace

import pytest
import torch

from divcap.decoding import rollout
from divcap.decoding.beam import beam_search
from divcap.decoding.clips import ClipFrames
from divcap.decoding.filters import NoRepeatedStem, Prefixes, RarityBoost
from divcap.decoding.methods import generate
from divcap.decoding.spelling import Spelling
from divcap.errors import DivcapError
from divcap.models.decoders.huggingface.decoder import pooled
from divcap.models.decoding_options import METHODS, Noise
from divcap.models.generator import real_tokens
from divcap.models.output import WordShares, on_first_pieces
from divcap.models.storage import load_model, save_model
from divcap.text.vocabulary import EOS, Vocabulary
from divcap.text.words import sense_stems
from tests.support.language_models import CONFIGS, END, START, model_of, save_language_model
from tests.support.tiny_models import CAPTIONS, decoding, random_frames, random_memory

CPU = torch.device("cpu")
BOTH_KINDS = pytest.mark.parametrize("kind", ["gpt2", "t5"])


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """Each kind's folder, and transformers' own model."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in CONFIGS}
    return {kind: (folder, save_language_model(folder, kind)) for kind, folder in folders.items()}


@pytest.fixture
def model(hub):
    return model_of(hub["gpt2"][0])


def captions_of(model, options, lengths=(5, 3, 7)):
    return generate(model, ClipFrames(*random_frames(lengths), list("abc"[: len(lengths)])), options, seed=0)


@pytest.mark.parametrize("options", [{}, {"restrict_output": True}, {"train": "lora"}])
@pytest.mark.parametrize("kind", CONFIGS)
@torch.no_grad()
def test_the_logits_are_those_of_transformers_own_model(hub, kind, options):
    folder, theirs = hub[kind]
    model = model_of(folder, **options)
    generator, ids = model.generator, torch.tensor([END, *model.architecture["decoder"]["pieces"]])
    tokens = generator.tokens(torch.from_numpy(model.vocabulary.encode(CAPTIONS[:1], 10)))
    memory = random_memory(generator, (5,), 1)
    ours = generator.logits(tokens[None], real_tokens(tokens[None]), memory) - generator.output.bias

    frames = memory.frames + memory.offsets[:, 0]
    opening = [END, START] if kind == "bart" else [START]  # As each was pretrained.
    read = torch.tensor([[*opening, *ids[tokens[0, :-1]]]])
    if generator.decoder.causal:
        logits = theirs(inputs_embeds=torch.cat([frames, theirs.get_input_embeddings()(read)], dim=1)).logits
    else:
        logits = theirs(encoder_outputs=(frames,), decoder_input_ids=read).logits
    torch.testing.assert_close(ours, logits[0, -len(ours) :, ids], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", CONFIGS)
def test_the_cached_searchs_log_probabilities_are_those_of_the_gradient_pass(hub, kind):
    generator = model_of(hub[kind][0], max_frames=4).generator
    memory = random_memory(generator)
    captions, per_word = beam_search(generator, memory, 3)
    captions = captions.flatten(1, 2)
    totals = generator.token_likelihood(captions, memory.repeat(3)).log_probability
    assert totals.requires_grad
    lengths = (torch.tensor(generator.pieces.begins_word)[captions] & real_tokens(captions)).sum(-1)
    torch.testing.assert_close(totals / lengths.clamp(min=1), per_word.flatten(1), atol=1e-4, rtol=0)


@BOTH_KINDS
def test_a_search_counts_a_word_once_however_many_pieces_it_has(hub, kind):
    pieces = model_of(hub[kind][0]).generator.pieces
    spellings = pieces.spellings[:-1]
    assert max(map(len, spellings)) > 1
    assert {sum(pieces.begins_word[token] for token in each) for each in spellings} == {1}


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_caption_has_the_pieces_that_the_models_own_tokenizer_gives_it(hub, kind):
    from tokenizers import Tokenizer

    folder = hub[kind][0]
    model = model_of(folder)
    pieces = [END, *model.architecture["decoder"]["pieces"]]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for caption in CAPTIONS:
        (tokens,) = model.generator.pieces.from_words(model.vocabulary.encode([caption], 10))
        assert [pieces[token] for token in tokens] == [*tokenizer.encode(caption).ids, END]


def test_a_stored_bart_that_never_read_the_leading_end_token_still_does_not(hub, tmp_path):
    model = model_of(hub["bart"][0])
    with_it = captions_of(model, Noise(sigma=1.0))
    save_model(model, tmp_path / "model")
    description = json.loads((tmp_path / "model/model.json").read_text())
    del description["architecture"]["decoder"]["leading_end"]
    (tmp_path / "model/model.json").write_text(json.dumps(description))
    stored = load_model(tmp_path / "model")
    assert not stored.generator.decoder.leading_end
    assert captions_of(stored, Noise(sigma=1.0)) != with_it


def test_a_word_that_was_added_with_no_embedding_is_spelled_in_ordinary_pieces(hub, model, tmp_path):
    from tokenizers import Tokenizer

    folder = shutil.copytree(hub["gpt2"][0], tmp_path / "origin")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert tokenizer.add_tokens(["metal", "<sound>"]) == 2
    tokenizer.save(str(folder / "tokenizer.json"))
    assert model_of(folder).generator.pieces.spellings == model.generator.pieces.spellings


@BOTH_KINDS
@pytest.mark.parametrize("growth", [0.1, 20])
@torch.no_grad()
def test_z_is_a_third_of_each_clips_frames_however_they_have_grown(hub, kind, growth):
    generator = model_of(hub[kind][0]).generator
    generator.frame_weight *= growth
    frames, padding = random_frames((5, 2))
    noise = generator.draw_noise(2, 500, per_step=False, rng=torch.Generator().manual_seed(0))
    memory = generator.join(frames, padding, noise)
    z = memory.offsets[1] - generator.join_bias
    assert float(z.std() / memory.frames[1, :2].square().mean().sqrt()) == pytest.approx(1 / 3, rel=0.15)
    alone = generator.join(frames[1:, :2], padding[1:, :2], noise[1:])
    torch.testing.assert_close(alone.offsets[0], memory.offsets[1])


@BOTH_KINDS
def test_a_rollout_samples_from_the_distribution_of_the_whole_forward_pass(hub, kind):
    generator, seen = model_of(hub[kind][0]).generator, {}
    memory = random_memory(generator, captions=3)
    uniforms = torch.rand(9, generator.max_tokens, generator=torch.Generator().manual_seed(0))

    def choose(logits, rows, step):
        seen.update({(row, step): each for row, each in zip(rows.tolist(), logits, strict=True)})
        return rollout.draw_words(logits, uniforms[rows, step], 1.0)

    tokens = rollout.roll_out(generator, memory, choose)
    real = real_tokens(tokens)
    assert len(set(real.sum(-1).flatten().tolist())) > 2  # So rows were dropped on the way.
    stepped = torch.stack([seen[tuple(place)] for place in real.flatten(0, 1).nonzero().tolist()])
    torch.testing.assert_close(stepped, generator.logits(tokens, real, memory), atol=1e-4, rtol=1e-4)


@BOTH_KINDS
@pytest.mark.parametrize("method", METHODS)
def test_a_clips_captions_ignore_its_batch_and_keep_the_rules_of_words(hub, kind, method):
    model = model_of(hub[kind][0], max_frames=4, max_tokens=30)
    if method != "select":  # It bans no word, and so needs some candidates that end before they repeat.
        model.generator.output.bias.data[EOS] = -20
    options = decoding(method, sigma=1.0, distinct=True, block_repeats=True, candidates=24, captions=3)
    frames, padding = random_frames((5, 3, 7))
    together = captions_of(model, options)
    assert (
        generate(model, ClipFrames(frames[1:2, :3], padding[1:2, :3], ["b"]), options, seed=0)
        == together[1:2]
    )
    for caption in (each for clip in together for each in clip):
        words = caption.split()[:-1]  # The limit may have cut the last one short.
        assert set(words) <= set(model.vocabulary.words)
        assert len(set(sense_stems(words))) == len(sense_stems(words))
        trigrams = list(zip(words, words[1:], words[2:], strict=False))
        assert len(set(trigrams)) == len(trigrams)
    assert max(len(each.split()) for clip in together for each in clip) > (1 if method == "select" else 5)


def earned(model, spelling, caption):
    """What the filter adds to the logits of a caption's pieces, in all."""
    tokens = model.generator.tokens(torch.from_numpy(model.vocabulary.encode([caption], 20)))
    logits = torch.zeros(tokens.shape[1], model.generator.output.out_features)
    for step in range(len(logits)):
        spelling.apply(logits[step : step + 1], Prefixes(tokens[:, :step], torch.zeros(1).long()))
    return logits.gather(1, tokens.T)[:, 0]


def test_a_words_pieces_earn_what_a_filter_gives_the_word(model):
    boost = RarityBoost(model, 1.0, CPU)
    spelling = Spelling(model.generator.pieces, [boost], False, CPU)
    for caption, words in zip(CAPTIONS, model.vocabulary.encode(CAPTIONS, 10), strict=True):
        expected = boost.boost[words[: len(caption.split()) + 1]].sum()
        torch.testing.assert_close(earned(model, spelling, caption).sum(), expected)


def test_a_banned_word_is_refused_and_one_that_begins_like_it_is_not(model):
    pieces, ids = model.generator.pieces, model.vocabulary.ids
    spelling = Spelling(pieces, [NoRepeatedStem(model.vocabulary, CPU)], True, CPU)
    assert pieces.spellings[ids["man"]][0] == pieces.spellings[ids["metal"]][0]
    assert earned(model, spelling, "a man a metal roof").sum() == 0
    assert earned(model, spelling, "a man a man").sum() == -torch.inf


@BOTH_KINDS
def test_words_come_back_from_their_pieces(hub, kind):
    model = model_of(hub[kind][0])
    words = torch.from_numpy(model.vocabulary.encode(CAPTIONS, 10)).view(3, 2, -1)
    tokens = model.generator.tokens(words)
    assert tokens.shape[-1] > words.shape[-1]
    assert list(map(model.generator.pieces.decode, tokens.flatten(0, 1).tolist())) == CAPTIONS
    assert torch.equal(model.generator.words(tokens), words)


def test_a_word_that_training_never_had_is_kept_in_the_text_and_unknown_to_the_critics(model):
    wider = model.generator.decoder.pieces(Vocabulary(["a", "zebra"]))
    tokens = torch.from_numpy(wider.from_words(wider.vocabulary.encode(["a zebra"], 10)))
    assert model.generator.pieces.decode(tokens[0].tolist()) == "a zebra"
    assert model.vocabulary.decode(model.generator.words(tokens)[0].tolist()) == "a <unk>"


def test_a_words_share_of_the_target_moves_to_its_first_piece(model):
    pieces, ids = model.generator.pieces, model.vocabulary.ids
    words = torch.tensor([[[ids["metal"], ids["roof"], EOS]]])
    related = WordShares(torch.full((1, 1, 3, 1), ids["heavy"]), torch.tensor([0, 0.2, 0]).view(1, 1, 3, 1))
    moved = on_first_pieces(related, words, pieces, model.generator.tokens(words).shape[-1])
    place = len(pieces.spellings[ids["metal"]])
    assert place > 1 and moved.shares.flatten().nonzero().tolist() == [[place]]
    assert moved.words.flatten()[place] == pieces.spellings[ids["heavy"]][0]


def test_frames_are_averaged_in_order_and_hidden_ones_are_left_out():
    frames = torch.arange(5.0).expand(2, 5)[..., None]
    padding = torch.tensor([[0, 0, 1, 0, 0], [1, 0, 1, 1, 1]]).bool()
    means, visible = pooled(frames, padding, 2)
    assert visible.tolist() == [[True, True], [True, False]]
    assert means[visible].flatten().tolist() == [0.5, 3.5, 1]


@pytest.mark.parametrize(("kind", "train"), [("gpt2", "lora"), ("llama", "whole"), ("t5", "frozen")])
def test_a_stored_model_needs_nothing_of_its_origin(hub, kind, train, tmp_path):
    origin = shutil.copytree(hub[kind][0], tmp_path / "origin")
    model = model_of(origin, train=train)
    save_model(model, tmp_path / "model")
    shutil.rmtree(origin)
    assert str(origin) not in (tmp_path / "model/model.json").read_text()
    assert captions_of(load_model(tmp_path / "model"), Noise(sigma=1.0)) == captions_of(
        model, Noise(sigma=1.0)
    )


@pytest.mark.parametrize("kind", CONFIGS)
def test_dropout_replaces_every_rate_of_the_models_own(hub, kind):
    def varies(dropout):
        generator = model_of(hub[kind][0], dropout=dropout).generator.train()
        tokens, memory = torch.tensor([[[1, 2, EOS]]]), random_memory(generator, (5,), 1)
        return not torch.equal(*(generator.logits(tokens, real_tokens(tokens), memory) for _ in range(2)))

    assert varies(0.5) and not varies(0)


def test_an_older_config_is_read_as_transformers_reads_it(hub, tmp_path):
    folder = shutil.copytree(hub["llama"][0], tmp_path / "origin")
    config = json.loads((folder / "config.json").read_text())
    del config["head_dim"], config["rope_parameters"]
    (folder / "config.json").write_text(json.dumps(config | {"rope_theta": 123.0}))
    read = model_of(folder).generator.decoder.network.config
    assert (read.head_dim, read.rope_parameters["rope_theta"]) == (8, 123)


def test_code_that_a_repository_names_is_not_run(hub, tmp_path):
    folder = shutil.copytree(hub["gpt2"][0], tmp_path / "origin")
    (folder / "remote.py").write_text("raise SystemExit('ran')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = dict.fromkeys(["AutoConfig", "AutoModel", "AutoModelForCausalLM"], "remote.Model")
    (folder / "config.json").write_text(json.dumps(config))
    assert "auto_map" not in model_of(folder).architecture["decoder"]["config"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_tokens": 100}, "from 1 to 96, which is what the decoder's context holds"),
        ({"train": "partly"}, "choose whole, lora, frozen"),
        ({"lora_rank": 4}, "needs train: lora"),
        ({"max_frames": 0}, "max_frames is 0"),
        ({"width": 64}, "takes `model` and"),
    ],
)
def test_a_bad_option_is_refused(hub, options, message):
    with pytest.raises(DivcapError, match=message):
        model_of(hub["gpt2"][0], **options)


def test_what_it_cannot_do_is_refused(hub, model, tmp_path, monkeypatch):
    with pytest.raises(DivcapError, match="noise_per_step"):
        captions_of(model, replace(Noise(sigma=1.0), noise_per_step=True))
    restricted = model_of(hub["gpt2"][0], restrict_output=True)
    with pytest.raises(DivcapError, match="no pieces for 'zebra'"):
        restricted.with_vocabulary(Vocabulary([*model.vocabulary.words, "zebra"]), model.frequencies)
    folder = shutil.copytree(hub["gpt2"][0], tmp_path / "bert")
    (folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(DivcapError, match="bert: its model_type is 'bert'; a decoder must be one of gpt2"):
        model_of(folder)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(DivcapError, match="need peft: install divcap with its `hf` extra"):
        model_of(hub["gpt2"][0], train="lora")
