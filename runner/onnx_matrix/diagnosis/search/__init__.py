"""Searches as pure functions of a question. They know no cell and no model."""
