# A reward for the set: five draws of z for each clip, each paid for its quality and for differing from the rest.
gan:
  trainer: {max_epochs: 5, check_val_every_n_epoch: 1}
  data: {epoch_unit: clips, batch_size: 16}
  model:
    sigma: 3.5
    draws: 5
    baseline: other_draws
    temperature: 0.42
    learning_rate: 3.0e-4
    schedule: cosine
    warmup_epochs: 0.2
    reward_weights: {naturalness: null, semantic: null, cider: 1.0, distinctness: 0.7, fluency: 0.4}
