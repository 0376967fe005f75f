"""The bridge to BoTorch's models, in both directions."""
