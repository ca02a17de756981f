"""A learner's cards and reviews: arrays, file readers and the store."""
