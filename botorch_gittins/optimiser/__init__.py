"""Every decision of a campaign, from a space and a history, with no front end."""
