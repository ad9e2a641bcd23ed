# Captions and scores for the test split, from a model folder.
seed_everything: 0
run: runs/clotho
trainer:
  default_root_dir: ${run}
model:
  class_path: CaptioningModule
  init_args:
    generator: ${run}/gan/model
data:
  class_path: ClothoDataModule
  init_args: {batch_size: 32}
