# The paper's Table 1 (the weight λ) and Table 2 (each reward alone, where CIDEr alone is λ=0).
# As in the paper, the validation split is trained on, so nothing is ranked. `make study` runs this file.
name: paper
method: grid
settings:
  data.merge_splits: true
  gan.checkpoints.keep_collapsed: true # Some rows collapse, and that is their result.
rows:
  lambda_1.0: {lambda: 1.0}
  lambda_0.7: {lambda: 0.7}
  lambda_0.5: {lambda: 0.5}
  lambda_0.3: {lambda: 0.3}
  lambda_0.0: {lambda: 0.0}
  naturalness_only: {recipe: naturalness_only}
  semantic_only: {recipe: semantic_only}
