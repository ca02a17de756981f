"""Which cards may be shown, and the planner that picks among them."""
