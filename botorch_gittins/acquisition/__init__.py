"""BoTorch acquisition functions built on the indices."""
