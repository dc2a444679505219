"""`bisect` and `explain` under a second criterion: worse than a baseline in latency, load time or memory."""
