seed: 0
decoding:
  block_repeats: true
  distinct: true
  skip_duplicates: true
metrics: null
frame_masking: true
frame_dropout: 0.15
generator: run/semantic/model
discriminator: run/discriminator/model
sigma: 2.0
lambda_: 1.0
critic_learning_rate: 0.003
decoder_learning_rate: null
reward_weights: null
reward_options:
  naturalness:
    fakes:
    - sampled
noise_per_step: false
noise_modes: 0
draws: 1
baseline: greedy
temperature: 0.6
learning_rate: 0.0002
schedule: cosine
warmup_epochs: 0.0
weight_decay: 0.0
gradient_clip_val: 2.0
accumulate_grad_batches: 1
