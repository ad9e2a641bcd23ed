# Stage 4: adversarial training.
seed_everything: 0
run: runs/clotho
trainer:
  default_root_dir: ${run}/gan
  max_epochs: 30
  num_sanity_val_steps: -1 # Validate once before the first step.
model:
  class_path: GANCaptionModule
  init_args:
    generator: ${run}/semantic/model
    discriminator: ${run}/discriminator/model
    sigma: 1.0
    lambda_: 1.0
    learning_rate: 1.0e-4
    critic_learning_rate: 5.0e-4
    reward_options:
      naturalness: {fakes: [sampled, greedy]}
data:
  class_path: ClothoDataModule
  init_args: {batch_size: 32, epoch_unit: clips}
# CIDEr-D falls as diversity rises, so the best checkpoint is an early one. The last is the result.
checkpoints: {monitor: val/cider_d_mean, export: last}
