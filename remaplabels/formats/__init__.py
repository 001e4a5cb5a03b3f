"""Reading and writing label files: one module for each family of formats, imported when it is used."""
