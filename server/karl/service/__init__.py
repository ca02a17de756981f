"""The server: open profiles, their background jobs and the HTTP API."""
