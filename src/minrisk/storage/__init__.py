"""Models saved as data."""
