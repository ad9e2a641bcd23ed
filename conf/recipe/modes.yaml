# Five modes of z, each trained to describe a sound in its own words, against a discriminator that hears the
# clip. The reward is Equation 3 plus three terms. The five captions are five searches, with no selection.
gan:
  trainer: {max_epochs: 12}
  data: {epoch_unit: clips, batch_size: 16}
  model:
    sigma: 2.0
    lambda_: 0.8
    draws: 5
    noise_modes: 5
    baseline: other_draws
    temperature: 0.5
    frame_dropout: 0.15
    learning_rate: 4.0e-4
    critic_learning_rate: 3.0e-3
    schedule: cosine
    warmup_epochs: 0.1
    reward_weights:
      distinctness: 1.35 # This sets the diversity: the higher it is, the lower mBLEU-4.
      consensus: 1.4
      soundness: 0.3
    reward_options:
      naturalness: {fakes: [sampled], hears_clip: true}
    # A wider search strays from what was trained, towards the captions that all modes find likely.
    decoding: {beam_size: 2, block_repeats: true, distinct: true, skip_duplicates: true}
