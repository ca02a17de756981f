"""What the add-on's screens show: why a card, what is known, and how well it was predicted."""
