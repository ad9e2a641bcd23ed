# A narrow CNN10 trained from scratch on ESC-10's folds 1 to 4.
based_on: table
data: {epoch_unit: clips, batch_size: 16, validation_share: 0}
mle:
  trainer: {max_epochs: 25}
  model:
    encoder: {weights: random, width: 8, dropout: 0.0}
    decoder: {width: 64, feed_forward: 128, dropout: 0.1}
    freeze_encoder: false
    learning_rate: 3.0e-3
discriminator:
  trainer: {max_epochs: 1}
semantic:
  trainer: {max_epochs: 3}
