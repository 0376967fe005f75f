"""From data in the user's units to a posterior."""
