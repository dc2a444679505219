"""What gets installed into the cache: runtimes, interpreters and system libraries."""
