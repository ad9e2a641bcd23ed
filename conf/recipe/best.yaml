# Five captions selected from the MLE generator's samples, with the flaw critic's help. They have a wider
# vocabulary than a trained generator's, so the adversarial stage only passes that generator on.
gan:
  trainer: {max_epochs: 0, num_sanity_val_steps: 0}
  model: {sigma: 0.0}
test:
  model:
    decoding:
      method: select
      candidates: 384
      temperature: 0.7
      diversity: 0.71
      distinct: true
      flaw_weight: 0.4
      gist_weight: 2.0
      rarity_weight: 0.95
