"""Benchmarks of botorch_gittins against its rivals."""
