"""The commands. Each parses its flags, calls `api` and prints the answer."""
