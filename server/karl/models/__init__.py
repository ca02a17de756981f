"""Student models: what a learner will recall, and when."""
