"""Fixed arms whose rewards depend on who is served."""
