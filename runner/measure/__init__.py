"""One point, inside the worker: its data, its steps on a backend, its verdict and its time."""
