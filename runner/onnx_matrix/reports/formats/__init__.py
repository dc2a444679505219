"""How an answer is laid out and escaped, for each kind of reader."""
