# Ablation: the semantic evaluator is the only reward.
gan:
  model:
    lambda_: 1.0
    reward_weights: {naturalness: 0.0, semantic: 1.0, cider: 0.0}
  checkpoints: {keep_collapsed: true} # What one reward does alone is the result, even if it is a collapse.
