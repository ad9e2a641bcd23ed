# The settings that made trained.csv. `divcap run` takes this file as its experiment.
mle:
  seed_everything: 0
  trainer: {fast_dev_run: false, max_epochs: 13, max_steps: -1, overfit_batches: 0.0,
    check_val_every_n_epoch: 4, accumulate_grad_batches: 1, inference_mode: true,
    use_distributed_sampler: false, barebones: false, sync_batchnorm: false, reload_dataloaders_every_n_epochs: 0,
    enable_autolog_hparams: true}
  model:
    class_path: MLECaptionModule
    encoder: {name: tags}
    decoder: {name: transformer, feed_forward: 512, dropout: 0.1}
    freeze_encoder: false
    noise_width: null
    max_tokens: null
    tie_embeddings: true
    min_word_count: 1
    label_smoothing: 0.05
    clip_smoothing: 0.2
    rarity_boost: 0.0
    decoder_learning_rate: null
    encoder_learning_rate: null
    learning_rate: 0.003
    schedule: cosine
    warmup_epochs: 0.5
    weight_decay: 0.05
    gradient_clip_val: 2.0
    accumulate_grad_batches: 1
    frame_masking: true
    frame_dropout: 0.15
    decoding: {block_repeats: true}
  data: {class_path: ClothoDataModule, input: tags, train_split: development, validation_split: validation,
    test_split: evaluation, batch_size: 64, epoch_unit: pairs, merge_splits: true,
    validation_clips: null}
  checkpoints: {monitor: val/cider_d, mode: max, export: last}
discriminator:
  seed_everything: 0
  trainer: {fast_dev_run: false, max_epochs: 2, max_steps: -1, overfit_batches: 0.0,
    check_val_every_n_epoch: 1, accumulate_grad_batches: 1, inference_mode: true,
    use_distributed_sampler: false, barebones: false, sync_batchnorm: false, reload_dataloaders_every_n_epochs: 0,
    enable_autolog_hparams: true}
  model:
    class_path: DiscriminatorModule
    width: 128
    fakes: [sampled, greedy]
    learning_rate: 0.001
    schedule: constant
    warmup_epochs: 0.0
    weight_decay: 0.0
    gradient_clip_val: 2.0
    accumulate_grad_batches: 1
    frame_masking: true
    frame_dropout: 0.0
    decoding: null
  data: {class_path: ClothoDataModule, input: tags, train_split: development, validation_split: validation,
    test_split: evaluation, batch_size: 32, epoch_unit: clips, merge_splits: true,
    validation_clips: null}
  checkpoints: {monitor: val/accuracy, mode: max, export: last}
semantic:
  seed_everything: 0
  trainer: {fast_dev_run: false, max_epochs: 4, max_steps: -1, overfit_batches: 0.0,
    check_val_every_n_epoch: 1, accumulate_grad_batches: 1, inference_mode: true,
    use_distributed_sampler: false, barebones: false, sync_batchnorm: false, reload_dataloaders_every_n_epochs: 0,
    enable_autolog_hparams: true}
  model: {class_path: SemanticEvaluatorModule, width: 128, dropout: 0.2, learning_rate: 0.001,
    schedule: constant, warmup_epochs: 0.0, weight_decay: 0.0, gradient_clip_val: 2.0,
    accumulate_grad_batches: 1, frame_masking: true, frame_dropout: 0.0, decoding: null}
  data: {class_path: ClothoDataModule, input: tags, train_split: development, validation_split: validation,
    test_split: evaluation, batch_size: 32, epoch_unit: clips, merge_splits: true,
    validation_clips: null}
  checkpoints: {monitor: val/loss, mode: min, export: best}
gan:
  seed_everything: 0
  trainer: {fast_dev_run: false, max_epochs: 12, max_steps: -1, overfit_batches: 0.0,
    check_val_every_n_epoch: 1, accumulate_grad_batches: 1, inference_mode: true,
    use_distributed_sampler: false, barebones: false, sync_batchnorm: false, reload_dataloaders_every_n_epochs: 0,
    enable_autolog_hparams: true}
  model:
    class_path: GANCaptionModule
    sigma: 2.0
    lambda_: 0.8
    critic_learning_rate: 0.003
    decoder_learning_rate: null
    reward_weights: {distinctness: 1.35, consensus: 1.4, soundness: 0.3}
    reward_options:
      naturalness:
        fakes: [sampled]
        hears_clip: true
    noise_per_step: false
    noise_modes: 5
    draws: 5
    baseline: other_draws
    temperature: 0.5
    learning_rate: 0.0004
    schedule: cosine
    warmup_epochs: 0.1
    weight_decay: 0.0
    gradient_clip_val: 2.0
    accumulate_grad_batches: 1
    frame_masking: true
    frame_dropout: 0.15
    decoding: {block_repeats: true, distinct: true, skip_duplicates: true, beam_size: 2}
  data: {class_path: ClothoDataModule, input: tags, train_split: development, validation_split: validation,
    test_split: evaluation, batch_size: 16, epoch_unit: clips, merge_splits: true,
    validation_clips: null}
  checkpoints: {monitor: val/diverse_cider, mode: max, export: last}
test:
  seed_everything: 0
  trainer: {fast_dev_run: false, max_steps: -1, overfit_batches: 0.0, check_val_every_n_epoch: 1,
    accumulate_grad_batches: 1, inference_mode: true, use_distributed_sampler: false,
    barebones: false, sync_batchnorm: false, reload_dataloaders_every_n_epochs: 0,
    enable_autolog_hparams: true}
  model: {class_path: CaptioningModule, decoding: null}
  data: {class_path: ClothoDataModule, input: tags, train_split: development, validation_split: validation,
    test_split: evaluation, batch_size: 32, epoch_unit: pairs, merge_splits: true,
    validation_clips: null}
  checkpoints: {monitor: val/cider_d, mode: max, export: last}
