"""Looking after this machine: what it can run, and what the cache holds."""
