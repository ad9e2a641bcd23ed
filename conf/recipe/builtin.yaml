# The built-in model. A short adversarial stage, held to the pretrained generator's grammar, and then five
# captions selected from samples that are steered towards what the tagger heard.
gan:
  model:
    sigma: 0.0
    lambda_: 0.7
    temperature: 0.8
    learning_rate: 4.0e-5
    reward_weights: {fluency: 0.5, anchor: 0.02}
test:
  model:
    decoding:
      method: select
      candidates: 96
      temperature: 0.9
      min_p: 0.02
      distinct: true
      diversity: 0.83
      steering: 3.3
      heard_weight: 10.0
      gist_weight: 10.0
      likelihood_weight: 0.3
      flaw_weight: 4.0
      rarity_weight: 0.0
