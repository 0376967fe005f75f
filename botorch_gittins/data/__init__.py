"""What a user has told us: trials, goals, options and tables."""
