"""The slow path: what was wrong, where, why it happens and how to fix it."""
