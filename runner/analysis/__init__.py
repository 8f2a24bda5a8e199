"""Tables, plots and comparisons of stored rows. Nothing here prints."""
