"""Jobs, the cache of fits, and the local and Dask workers that run them."""
