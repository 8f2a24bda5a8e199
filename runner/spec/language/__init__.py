"""The small language of a kernel's YAML: expressions, their names, and where they meet C++."""
