"""Installing, starting and stopping the server, with no Qt."""
