"""The beliefs that users hold, and their saved form."""
