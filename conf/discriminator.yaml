# Stage 2: the discriminator, against the MLE generator.
seed_everything: 0
run: runs/clotho
trainer:
  default_root_dir: ${run}/discriminator
  max_epochs: 5
model:
  class_path: DiscriminatorModule
  init_args:
    generator: ${run}/mle/model
    learning_rate: 1.0e-3
    fakes: [sampled, greedy]
data:
  class_path: ClothoDataModule
  init_args: {batch_size: 32, epoch_unit: clips}
checkpoints: {monitor: val/accuracy, export: last}
