"""The offline experiments of the KAR³L paper (Shu et al. 2024), on any data set."""
