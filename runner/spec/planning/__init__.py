"""From a kernel and a point to a Plan."""
