"""The search for faults that nobody has reported: generated models are screened, sorted, confirmed and reduced."""
