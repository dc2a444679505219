"""The folder that reproduces a fault: a reduced case, a script and a bug report."""
