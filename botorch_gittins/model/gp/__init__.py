"""The GP: its kernel, prior, warp, solver and fit."""
