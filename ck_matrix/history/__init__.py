"""What earlier runs showed, kept in SQLite, and what follows from it."""
