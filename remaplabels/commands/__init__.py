"""The jobs on whole datasets: finding the cases, pairing them, and running the work."""
