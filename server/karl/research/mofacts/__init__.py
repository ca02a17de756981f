"""The analyses of Pavlik and Eglington (2021), for any study data."""
