"""Inputs and outputs, in the files that users bring."""
