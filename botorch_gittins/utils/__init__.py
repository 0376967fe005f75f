"""Argument checks, file writing and other plumbing that every part uses."""
