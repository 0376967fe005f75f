"""Further inputs of the GP: time, and related campaigns."""
