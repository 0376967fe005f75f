"""A whole A/B test on a history of trials. It knows no framework."""
