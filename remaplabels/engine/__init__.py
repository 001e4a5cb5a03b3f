"""What a pass over a label does, and running it on the CPU, on a GPU or on a Dask array."""
