"""Benchmarks of the Bernoulli index and of the policies for a fixed set of arms."""
