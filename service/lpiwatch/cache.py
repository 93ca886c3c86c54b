"""Where FFT plans and compiled kernels are kept between runs."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("LPIWATCH_CACHE_DIR") or platformdirs.user_cache_dir("lpiwatch"))
