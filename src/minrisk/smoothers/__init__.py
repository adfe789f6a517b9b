"""Nearest neighbours, kernel smoothers and densities."""
