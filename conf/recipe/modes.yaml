# Five modes of z, each trained to describe a sound well and in its own words, against the discriminator and
# the flaw critic. Its five captions are five searches, with no selection.
gan:
  trainer: {max_epochs: 4}
  data: {epoch_unit: clips, batch_size: 16}
  model:
    sigma: 3.0
    draws: 5
    noise_modes: 5
    baseline: other_draws
    temperature: 0.5
    learning_rate: 7.0e-4
    critic_learning_rate: 3.0e-3
    schedule: cosine
    warmup_epochs: 0.1
    frame_dropout: 0.15
    reward_weights:
      naturalness: 0.25
      semantic: null
      cider: 0.15
      consensus: 0.55
      distinctness: 1.0
      specificity: 0.2
      soundness: 0.25
      novelty: 0.1
    reward_options:
      naturalness: {fakes: [sampled]}
test:
  model:
    decoding: {sigma: 2.4, beam_size: 3, distinct: true, rarity_boost: 0.22}
