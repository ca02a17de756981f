"""A disposable Anki with a sample deck, for trying KAR³L and for testing it."""
