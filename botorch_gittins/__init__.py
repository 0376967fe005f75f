"""Gittins-index Bayesian optimisation and bandits for BoTorch and Ax."""
