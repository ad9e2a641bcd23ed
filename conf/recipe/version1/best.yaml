# `best` as the first release had it, for the runs that it began.
gan:
  trainer: {max_epochs: 0, num_sanity_val_steps: 0}
  model: {sigma: 0.0}
test:
  model:
    decoding: {method: select, diversity: 0.63, temperature: 0.75, candidates: 256}
