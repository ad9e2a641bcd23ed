# Ablation: CIDEr-D is the only reward, which is λ = 0.
gan:
  model: {lambda_: 0.0}
  checkpoints: {keep_collapsed: true} # What one reward does alone is the result, even if it is a collapse.
