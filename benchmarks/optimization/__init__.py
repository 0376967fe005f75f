"""Regret of Bayesian optimisation: problems, rivals, one runner, one report."""
