"""The KAR³L paper's baselines that keep a few numbers for each card."""
