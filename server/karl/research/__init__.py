"""Evaluation and pretraining."""
