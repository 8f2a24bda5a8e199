"""How long a pass takes, and its copies."""
