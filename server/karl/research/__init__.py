"""Evaluation, pretraining, simulation and the papers' experiments."""
