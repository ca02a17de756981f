"""A live learner, its background jobs and the HTTP API."""
