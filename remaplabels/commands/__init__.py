"""The jobs on whole datasets: finding the cases, pairing them, and running the work.

Throughout, a file's ``below`` is its path below the folder that the user gave. ``here`` is the working folder of the
process that started the job, which relative paths start from, as the workers of a cluster have other working folders.
"""
