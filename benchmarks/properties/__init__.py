"""What must hold whatever users do: quick in the tests, and long in the soak."""
