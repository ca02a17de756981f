"""Each Anki profile's files, and the ranker that follows them."""
