"""One file a kind of step, named as in spec/steps/. Its `bind` turns a planned step into an operation."""
