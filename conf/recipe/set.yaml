gan:
  trainer: {max_epochs: 2, check_val_every_n_epoch: 1, num_sanity_val_steps: 0}
  data: {epoch_unit: clips, batch_size: 16}
  model:
    sigma: 2.0
    draws: 5
    baseline: other_draws
    temperature: 0.4
    learning_rate: 2.0e-4
    reward_weights: {naturalness: null, semantic: null, cider: 1.0, distinctness: 0.5, fluency: 0.3}
