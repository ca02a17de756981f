"""From card text to vectors, and from vectors to similar studied cards."""
