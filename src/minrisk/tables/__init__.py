"""From the table that a user has to the numbers that a method needs."""
