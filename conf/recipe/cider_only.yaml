# Ablation: CIDEr-D is the only reward, which is λ = 0.
gan:
  model: {lambda_: 0.0}
