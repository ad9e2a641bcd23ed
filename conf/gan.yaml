# Stage 4: adversarial training with the paper's Equation 3. All but λ and σ was chosen on validation.
seed_everything: 0
run: runs/clotho
trainer:
  default_root_dir: ${run}/gan
  max_epochs: 4
  num_sanity_val_steps: -1 # Validate once before the first step.
model:
  class_path: GANCaptionModule
  init_args:
    generator: ${run}/semantic/model
    discriminator: ${run}/discriminator/model
    sigma: 2.0
    lambda_: 1.0
    learning_rate: 2.0e-4
    critic_learning_rate: 3.0e-3
    schedule: cosine
    # At 1, samples are far worse than the captions that a search finds, and the critics only judge those.
    temperature: 0.6
    frame_dropout: 0.15
    reward_options:
      naturalness: {fakes: [sampled]}
    decoding: {block_repeats: true, distinct: true, skip_duplicates: true}
data:
  class_path: ClothoDataModule
  init_args: {batch_size: 32, epoch_unit: clips}
checkpoints: {monitor: val/coverage, export: last}
