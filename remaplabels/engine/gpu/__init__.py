"""Running a plan on a tensor, on its own device."""
