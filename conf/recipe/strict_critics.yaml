# Critics that are harder to game: the discriminator also sees corrupted captions, and a copy of the
# semantic evaluator keeps training against the generator.
gan:
  model:
    reward_weights: {semantic: 0.0, semantic_critic: 1.0}
    reward_options:
      naturalness: {fakes: [sampled, greedy, corrupted]}
