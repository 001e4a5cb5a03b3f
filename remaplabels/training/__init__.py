"""Checks inside the training loop. Only this package and the adapters need torch."""
