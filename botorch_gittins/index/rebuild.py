"""Regenerate the Gaussian tables: `python -m botorch_gittins.index.rebuild`."""

import numpy as np

from botorch_gittins.index.restless import SHARES, build_shares
from botorch_gittins.index.table import SHIPPED, IndexTable

if __name__ == "__main__":
    IndexTable.build().save(SHIPPED)
    np.save(SHARES, build_shares())
