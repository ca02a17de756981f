"""Everything that needs Anki's window."""
