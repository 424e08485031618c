"""The drivers that build and run targets."""
