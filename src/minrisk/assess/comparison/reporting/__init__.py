"""A comparison's HTML report: what it shows, and the page that shows it."""
