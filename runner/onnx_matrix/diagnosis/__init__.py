"""Searches for where a fault lies: among releases, platforms, optimizers and nodes."""
