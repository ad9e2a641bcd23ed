seed: 0
decoding:
  method: noise
  captions: 5
  set_size: 5
  sigma: 1.0
  noise_per_clip: true
  noise_per_step: false
  noise_modes: 0
  block_repeats: true
  distinct: true
  rarity_boost: 0.0
  steering: 0.0
  order: agreement
  beam_size: 5
  skip_duplicates: true
metrics: null
generator: run/semantic/model
