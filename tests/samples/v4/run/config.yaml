format_version: 4
experiment: experiment.yaml
recipe: null
versions:
  divcap: 0.4.0
  python: 3.11.7
  torch: 2.14.1
  torchaudio: 2.11.1
  lightning: 2.6.6
  numpy: 2.4.6
commit: 9f713f53a3a9
stages:
  mle:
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
      max_epochs: 60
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
      check_val_every_n_epoch: 60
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
      default_root_dir: run/mle
      enable_autolog_hparams: true
      model_registry: null
    model:
      class_path: MLECaptionModule
      init_args:
        encoder:
          name: cnn10
          weights: random
          width: 1
        decoder:
          name: transformer
          width: 8
          heads: 2
          layers: 1
          feed_forward: 8
          dropout: 0.0
        freeze_encoder: true
        noise_width: 4
        max_tokens: 6
        tie_embeddings: null
        min_word_count: 1
        label_smoothing: 0.1
        clip_smoothing: 0.0
        rarity_boost: 0.0
        decoder_learning_rate: null
        encoder_learning_rate: null
        init_from: null
        rehearsal: null
        learning_rate: 0.03
        schedule: cosine
        warmup_epochs: 1.0
        weight_decay: 0.0
        gradient_clip_val: 2.0
        accumulate_grad_batches: 1
        frame_masking: true
        frame_dropout: 0.0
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
      export: best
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
  discriminator:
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
      default_root_dir: run/discriminator
      enable_autolog_hparams: true
      model_registry: null
    model:
      class_path: DiscriminatorModule
      init_args:
        generator: run/mle/model
        width: 4
        fakes:
        - sampled
        - greedy
        learning_rate: 0.001
        schedule: constant
        warmup_epochs: 0.0
        weight_decay: 0.0
        gradient_clip_val: 2.0
        accumulate_grad_batches: 1
        frame_masking: true
        frame_dropout: 0.0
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
      monitor: val/accuracy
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
  semantic:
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
      default_root_dir: run/semantic
      enable_autolog_hparams: true
      model_registry: null
    model:
      class_path: SemanticEvaluatorModule
      init_args:
        generator: run/mle/model
        width: 4
        dropout: 0.2
        learning_rate: 0.001
        schedule: constant
        warmup_epochs: 0.0
        weight_decay: 0.0
        gradient_clip_val: 2.0
        accumulate_grad_batches: 1
        frame_masking: true
        frame_dropout: 0.0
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
      monitor: val/loss
      mode: min
      export: best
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
  mle_test:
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
      default_root_dir: run/mle
      enable_autolog_hparams: true
      model_registry: null
    model:
      class_path: CaptioningModule
      init_args:
        generator: run/mle/model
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
  gan:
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
      num_sanity_val_steps: -1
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
      default_root_dir: run/gan
      enable_autolog_hparams: true
      model_registry: null
    model:
      class_path: GANCaptionModule
      init_args:
        generator: run/semantic/model
        discriminator: run/discriminator/model
        sigma: 2.0
        lambda_: 1.0
        critic_learning_rate: 0.003
        decoder_learning_rate: null
        reward_weights: null
        reward_options:
          naturalness:
            fakes:
            - sampled
        noise_per_step: false
        noise_modes: 0
        draws: 1
        baseline: greedy
        temperature: 0.6
        learning_rate: 0.0002
        schedule: cosine
        warmup_epochs: 0.0
        weight_decay: 0.0
        gradient_clip_val: 2.0
        accumulate_grad_batches: 1
        frame_masking: true
        frame_dropout: 0.15
        decoding:
          block_repeats: true
          distinct: true
          skip_duplicates: true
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
      monitor: val/coverage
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
  test:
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
      default_root_dir: run
      enable_autolog_hparams: true
      model_registry: null
    model:
      class_path: CaptioningModule
      init_args:
        generator: run/gan/model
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
