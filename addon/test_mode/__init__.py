"""The six-day comparison of FSRS with KAR³L + Δ, with no Qt."""
