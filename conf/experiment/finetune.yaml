# Fine-tunes the built-in model, or --model.init_from=FOLDER, on a small table: pass --data.table=captions.csv
# and --data.audio=FOLDER. An epoch visits clips, so its length does not depend on the number of captions.
based_on: table
mle:
  trainer: {max_epochs: 20, check_val_every_n_epoch: 5}
  data: {epoch_unit: clips, batch_size: 8}
  model: {init_from: builtin, learning_rate: 1.0e-3, frame_dropout: 0.5, label_smoothing: 0.0}
  checkpoints: {export: last} # A handful of validation clips would choose an epoch by chance.
semantic:
  trainer: {max_epochs: 5}
# So few captions cannot train a critic, so the adversarial stage only passes the generator on.
gan:
  trainer: {max_epochs: 0, num_sanity_val_steps: 0}
