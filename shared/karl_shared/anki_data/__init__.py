"""A collection's cards, decks and reviews as plain records."""
