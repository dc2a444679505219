"""One module a runtime. Each imports its runtime in `load`, never at the top."""
