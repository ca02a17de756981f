"""A profile's study log, as a file for researchers."""
