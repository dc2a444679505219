"""Takes a reduction on inside If, Loop, Scan and local functions."""
