"""The Gaussian process that the strategies fit."""
