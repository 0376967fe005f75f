"""From a record of rewards to a posterior."""
