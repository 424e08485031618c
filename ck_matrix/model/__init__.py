"""The data that every stage shares. It has no behaviour beyond look-ups."""
