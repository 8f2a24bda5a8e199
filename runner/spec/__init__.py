"""What an experiment is: values, expressions, the kernel's schema and the Plan. Nothing here runs anything."""
