"""What a change does to coverage."""
