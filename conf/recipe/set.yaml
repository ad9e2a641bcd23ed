# A reward for the set: five draws of z for each clip, each paid for its quality and for differing from the rest.
gan:
  trainer: {max_epochs: 4}
  data: {epoch_unit: clips, batch_size: 16}
  model:
    sigma: 3.0
    draws: 5
    noise_modes: 5
    baseline: other_draws
    temperature: 0.5
    learning_rate: 5.0e-4
    schedule: cosine
    warmup_epochs: 0.2
    frame_dropout: 0.15
    reward_weights:
      naturalness: null
      semantic: null
      cider: 0.15
      consensus: 0.45
      distinctness: 1.0
      specificity: 1.0
      fluency: 0.4
      anchor: 0.005
