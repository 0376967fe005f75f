"""What a test has shown: its guardrails, its report and its verdict."""
