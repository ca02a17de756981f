"""The HTTP routes: who may call them, and their handlers."""
