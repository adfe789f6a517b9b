"""Logistic and least-squares regression, on the columns or on a basis."""
