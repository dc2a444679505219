"""The further runs that a verdict needs: the golden and its witnesses, and the model's noise."""
