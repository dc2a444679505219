"""Runs a plan, judges what comes back, and stores it in a results folder."""
