"""Problems in public formats. Their files are read anywhere, and their code runs only in the worker."""
