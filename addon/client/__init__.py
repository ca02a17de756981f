"""Talking to the server, and keeping its copy of the collection current."""
