"""Choosing arms, and sharing batches among them."""
