"""“Why this card?”, the dashboard, and what KAR³L adds to the browser."""
