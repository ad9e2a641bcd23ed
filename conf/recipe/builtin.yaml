# The built-in model: five captions selected from the MLE generator's samples, which are steered towards what the
# tagger heard. Adversarial training gained nothing under selection, so that stage only passes the generator on.
gan:
  trainer: {max_epochs: 0, num_sanity_val_steps: 0}
  model: {sigma: 0.0}
test:
  model:
    decoding:
      method: select
      candidates: 48
      temperature: 0.8
      min_p: 0.02
      distinct: true
      diversity: 0.83
      guesses: 4
      steering: 2.0
      heard_weight: 8.0
      gist_weight: 4.0
      likelihood_weight: 0.05
      flaw_weight: 3.0
      rarity_weight: 0.0
