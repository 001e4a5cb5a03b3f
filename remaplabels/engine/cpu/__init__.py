"""Running a plan on a NumPy array, in a kernel that is compiled when it is first needed."""
