"""The HTTP API between the add-on and the server."""
