# Tagged Clotho: all the real captions, with five predicted tags standing in for each clip's audio.
data: {input: tags}
mle:
  trainer: {max_epochs: 13, check_val_every_n_epoch: 4}
  data: {batch_size: 64}
  model:
    encoder: {name: tags}
    decoder: {feed_forward: 512, dropout: 0.1}
    freeze_encoder: false
    tie_embeddings: true
    label_smoothing: 0.05
    clip_smoothing: 0.2
    learning_rate: 3.0e-3
    schedule: cosine
    warmup_epochs: 0.5
    weight_decay: 0.05
    frame_dropout: 0.15
    decoding: {block_repeats: true}
  checkpoints: {export: last}
discriminator:
  trainer: {max_epochs: 2}
semantic:
  trainer: {max_epochs: 4}
