"""Where the runner's files are, and how a user's are read."""
