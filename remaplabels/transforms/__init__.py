"""The transforms, each of which only extends a plan, and the code that fuses and runs them."""
