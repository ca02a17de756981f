"""Which card may be shown, and showing and answering the chosen one."""
