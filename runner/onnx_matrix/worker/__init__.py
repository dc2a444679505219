"""Runs inside a cell, on Python 3.8 and up, with numpy 1 or 2 and nothing of the host's.

The host copies this package beside an environment and exchanges the messages of `protocol` with it.
Imports here are relative, since the copy has another name. A pattern that few jobs need is kept as text,
since compiling it would slow the start of every worker.
"""
