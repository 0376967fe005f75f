"""Plates of ten on real tables of chemistry and materials."""
