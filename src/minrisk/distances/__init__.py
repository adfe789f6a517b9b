"""Distances between rows: the tile, the tree, nearest neighbours and kernel sums."""
