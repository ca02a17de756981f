"""The text that a learner sees on each side of a card."""
