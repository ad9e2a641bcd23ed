# Stage 3: the semantic evaluator.
seed_everything: 0
run: runs/clotho
trainer:
  default_root_dir: ${run}/semantic
  max_epochs: 25
model:
  class_path: SemanticEvaluatorModule
  init_args:
    generator: ${run}/mle/model
    learning_rate: 1.0e-3
data:
  class_path: ClothoDataModule
  init_args: {batch_size: 32, epoch_unit: clips}
checkpoints: {monitor: val/loss, mode: min, export: best}
