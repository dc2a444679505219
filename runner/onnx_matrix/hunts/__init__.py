"""The search for unreported faults: generated models are screened, sorted, confirmed and reduced."""
