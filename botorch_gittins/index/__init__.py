"""Index functions: plain tensors in, tensors out."""
