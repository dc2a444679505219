"""Judged runs and diagnoses, for people and for programs."""
