"""Label tables as data: the schema, the registry and the readers of users' files. No array is touched here."""
