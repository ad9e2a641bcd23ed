# Ablation: the semantic evaluator is the only reward.
gan:
  model:
    lambda_: 1.0
    reward_weights: {naturalness: 0.0, semantic: 1.0, cider: 0.0}
