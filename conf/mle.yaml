# Stage 1: maximum likelihood.
seed_everything: 0
run: runs/clotho
trainer:
  default_root_dir: ${run}/mle
  max_epochs: 25
model:
  class_path: MLECaptionModule
  init_args:
    # The architecture is init_from's, or else by default:
    # encoder: {name: cnn10, weights: panns}
    # decoder: {name: transformer}
    freeze_encoder: true
    learning_rate: 1.0e-3
    warmup_epochs: 5
    schedule: steps
    label_smoothing: 0.1
data:
  class_path: ClothoDataModule
  init_args: {batch_size: 32, epoch_unit: pairs}
checkpoints: {monitor: val/cider_d, export: best}
