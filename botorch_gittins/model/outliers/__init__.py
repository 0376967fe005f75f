"""Failures and outliers: which readings they are, and where more will happen."""
