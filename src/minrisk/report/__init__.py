"""The HTML report of a comparison, from plain records."""
