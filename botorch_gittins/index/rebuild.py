"""Regenerate the shipped Gaussian table: `python -m botorch_gittins.index.rebuild`."""

from botorch_gittins.index.table import SHIPPED, IndexTable

if __name__ == "__main__":
    IndexTable.build().save(SHIPPED)
