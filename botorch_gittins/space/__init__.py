"""Parameters as numbers: encoding, sampling, and the search over real arms."""
