# The built-in model: it learns to write about AudioSet's classes from labels and captions, with no audio.
recipe: builtin
data:
  class_path: MixedDataModule
  validation_clips: 200
  sets:
    - {data: audiocaps_labels, style: audiocaps, weight: 0.45, drop_details: true, also_by_caption: true}
    - data: clotho_labels
      style: clotho
      weight: 0.8
      drop_details: true
      also_by_caption: true
      # Only the development split is trained on, so no recording that is evaluated on is among its clips.
      # These come from the same Freesound uploads as clips of ESC-10.
      leave_out:
        - 20060810.peters.clock.01.wav
        - chainsaw and little tree.wav
        - rain_near_smooth.wav
        - Rain_06.wav
        - Chainsaw Crosscutting  3.wav
        - Light rain.wav
        - Gentle Sea On Flat Beach.wav
        - Heavy rain - some people 1.wav
        - 20091211.barking.stairs.wav
        - Tiny Dog Barking in Park.wav
        - Rain and Storm.wav
        - Heavy rain - some people 2.wav
        - chimney fire.wav
        - clock.wav
        - Chainsaw with Bobcat idling and tree bits falling 080320.wav
        - 20081231.fire.01.wav
        - bees buzzing.wav
        - Silencyo_RAIN_NIGHT_Village_Drips_Courtyard.wav
        - 20100418.marshes.storm.03.wav
        - waves003.wav
        - campfire_01.wav
        - Wind and Sprinkling Rain.wav
        - EXT_RainInPuddle.wav
    # Templates teach the words of the classes that people seldom describe.
    - {data: templates, style: audiocaps, name: templates, rounds: 8, rarer_than: 200, weight: 0.5}
    - {data: templates, style: clotho, name: clotho_templates, rounds: 8, rarer_than: 200, weight: 0.2, template_seed: 1}
mle:
  trainer: {max_epochs: 7, check_val_every_n_epoch: 7}
  data: {batch_size: 96}
  model:
    encoder:
      name: classes
      supported_stems: true
      # From `python -m benchmarks.listening DATA --model FOLDER --calibrate`. Training does not use it.
      calibration: {bias: -0.18, log_weight: 1.15, best_score: 3.57}
    decoder: {feed_forward: 512, dropout: 0.0}
    freeze_encoder: false
    tie_embeddings: true
    min_word_count: 5
    max_tokens: 24
    label_smoothing: 0.0
    learning_rate: 3.0e-3
    schedule: cosine
    warmup_epochs: 0.25
    weight_decay: 0.05
    decoding: {block_repeats: true}
  checkpoints: {export: last}
discriminator:
  trainer: {max_epochs: 1, limit_train_batches: 300}
  data: {epoch_unit: pairs}
semantic:
  trainer: {max_epochs: 2}
  data: {epoch_unit: pairs, batch_size: 128}
  model: {learning_rate: 3.0e-3, schedule: cosine, dropout: 0.0}
