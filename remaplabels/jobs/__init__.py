"""The jobs over many files: the audit and the conversion."""
