"""One module a command, imported only if it is asked for."""
