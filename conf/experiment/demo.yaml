# Synthetic scenes and a narrow CNN10 trained from scratch: all four stages in minutes, with no download.
data: {class_path: SceneDataModule}
trainer: {log_every_n_steps: 10}
mle:
  trainer: {max_epochs: 16, check_val_every_n_epoch: 4}
  data: {epoch_unit: clips, batch_size: 8}
  model:
    encoder: {weights: random, width: 8, dropout: 0.0}
    decoder: {width: 64, feed_forward: 128, dropout: 0.1}
    freeze_encoder: false
    learning_rate: 4.0e-3
    schedule: cosine
    warmup_epochs: 1
discriminator:
  trainer: {max_epochs: 3}
semantic:
  trainer: {max_epochs: 8}
gan:
  trainer: {max_epochs: 12, check_val_every_n_epoch: 3}
  # Templated captions are already natural, so here the gain comes from CIDEr-D.
  model: {lambda_: 0.5, learning_rate: 1.0e-3}
