"""KAR³L as published by Shu et al. (2024). Section and table numbers here are that paper's."""
