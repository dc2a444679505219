"""Rollouts: what is fed back, and the data sets that stand for the steps. docs/rollouts.md has the rules."""
