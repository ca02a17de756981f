"""The paper's two baselines that read a learner's latest reviews as text."""
