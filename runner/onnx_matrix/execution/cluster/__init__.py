"""Running requests on other machines through Dask distributed, with no shared disk."""
