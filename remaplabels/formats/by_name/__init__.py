"""One label from named pieces: a file that names its values, or a file for each class."""
