"""The parts of a model that generated inputs ought to reach, and further samples that may reach them.

Everything here is read from the graph. `evidence/reach.py` runs the samples and keeps those that help.
"""
