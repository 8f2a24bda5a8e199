"""Whether what a pass left in memory is right."""
