# The settings that made pretrained_mle.csv and pretrained_gan.csv. `divcap run` takes this file as its experiment.
data: {input: tags, merge_splits: true}
mle:
  trainer: {max_epochs: 5, check_val_every_n_epoch: 5, precision: bf16-mixed}
  data: {batch_size: 64}
  model:
    encoder: {name: tags}
    decoder: {name: huggingface, model: google-t5/t5-small, restrict_output: true, dropout: 0.0}
    freeze_encoder: false
    tie_embeddings: null
    label_smoothing: 0.05
    clip_smoothing: 0.2
    learning_rate: 3.0e-3
    decoder_learning_rate: 1.0e-3
    schedule: cosine
    warmup_epochs: 0.3
    weight_decay: 0.05
    frame_dropout: 0.15
    decoding: {block_repeats: true}
  checkpoints: {export: last}
discriminator:
  trainer: {max_epochs: 2}
semantic:
  trainer: {max_epochs: 4}
gan:
  trainer: {max_epochs: 2, precision: bf16-mixed}
  model: {decoder_learning_rate: 7.0e-5, decoding: {beam_size: 2}}
