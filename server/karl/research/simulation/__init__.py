"""Runs the product's model and policies, and Anki's own orders, against simulated learners."""
