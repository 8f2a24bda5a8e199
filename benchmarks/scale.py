"""The points of y = 2x on which the runner and its peers are compared."""

from pathlib import Path

SOURCE = Path(__file__).resolve().parent / "conf" / "kernel" / "scale.cu"
SWEPT_SIZE = 2**24
BLOCKS = [64, 128, 256, 512, 1024]
ITEMS = list(range(1, 9))
TIMED_SIZES = [2**10, 2**20, 2**22, 2**26]
