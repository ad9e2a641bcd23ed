# The run beside this file, in format version 4. Its sounds are generated tones.
based_on: table
data: {table: captions.csv, batch_size: 4, epoch_unit: clips, cache_dir: cache}
trainer: {max_epochs: 1, log_every_n_steps: 100}
examples: {clips: 0}
mle:
  trainer: {max_epochs: 60, check_val_every_n_epoch: 60}
  model:
    encoder: {weights: random, width: 1}
    decoder: {width: 8, heads: 2, layers: 1, feed_forward: 8, dropout: 0.0}
    noise_width: 4
    max_tokens: 6
    learning_rate: 0.03
discriminator:
  model: {width: 4}
semantic:
  model: {width: 4}
