"""The python steps of one load: their code, and what they return."""
