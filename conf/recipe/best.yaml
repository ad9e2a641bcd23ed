# Five captions selected from 256 samples. The MLE generator's samples have a wider vocabulary than a trained
# one's, so the adversarial stage only passes that generator on.
gan:
  trainer: {max_epochs: 0, num_sanity_val_steps: 0}
  model: {sigma: 0.0}
test:
  model:
    decoding: {method: select, diversity: 0.63, temperature: 0.75, candidates: 256}
