"""Pure Python used by both the add-on and the server. Imports here are relative."""

__version__ = "0.1.0"
