# The demo, shrunk to seconds. The splits have odd sizes on purpose.
based_on: demo
data: {scenes: [16, 5, 7], batch_size: 4}
trainer: {accelerator: cpu, max_epochs: 2, check_val_every_n_epoch: 1, log_every_n_steps: 2}
mle:
  model:
    max_tokens: 12
    encoder: {width: 2, dropout: 0.1}
    decoder: {width: 16, feed_forward: 32}
discriminator:
  model: {width: 8}
semantic:
  model: {width: 8}
gan:
  model: {lambda_: 1.0, learning_rate: 3.0e-3}
