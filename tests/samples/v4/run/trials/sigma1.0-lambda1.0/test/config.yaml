seed_everything: 0
run: run
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 1
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 100
  enable_checkpointing: false
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: run/trials/sigma1.0-lambda1.0
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: CaptioningModule
  init_args:
    generator: run/trials/sigma1.0-lambda1.0/gan/model
    decoding: null
    metrics: null
data:
  class_path: TableDataModule
  init_args:
    table: captions.csv
    audio: null
    input: audio
    validation_table: null
    test_table: null
    validation_share: 0.1
    test_share: 0.1
    split_seed: 0
    name_column: null
    caption_column: null
    source_column: null
    group_by_source: true
    folder_splits: true
    test_only: false
    root: data
    batch_size: 4
    epoch_unit: clips
    merge_splits: false
    validation_clips: null
    allow_missing: false
    cache_dir: cache
    download: true
    mirror: null
    num_workers: 0
checkpoints:
  every_seconds: 120.0
  monitor: val/cider_d
  mode: max
  export: last
  keep_epochs: null
  keep_collapsed: false
examples:
  clips: 0
  upload_audio: false
predictions:
  full_metrics: false
wandb:
  project: divcap
  mode: auto
  timeout: 60.0
  name: null
  group: null
  tags: []
