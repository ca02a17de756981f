"""MoFaCTS's logistic model (Pavlik and Eglington 2021, equation 1)."""
