"""The entry points, timed beside their rivals."""
