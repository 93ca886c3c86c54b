"""Damaged input for the property tests, and a fuzzer for every parser.

To fuzz, install atheris and run, from tests/:
    python -m support.fuzz CORPUS_DIR -max_total_time=300
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np


def damaged(content, seed):
    """Yield copies with a few bytes changed, a quarter of them cut short."""
    rng = np.random.default_rng(seed)
    for _ in range(120):
        copy = np.frombuffer(content, np.uint8).copy()
        places = rng.integers(len(copy), size=rng.integers(1, 5))
        copy[places] = rng.choice([0, 1, 127, 255, *b"9e-,"], len(places))
        yield copy[: rng.integers(4 * len(copy))].tobytes()


def main():
    import atheris

    with atheris.instrument_imports(include=["lpiwatch"]):
        from support import fuzz_captures, fuzz_inputs

    logging.disable()
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        targets = [*fuzz_inputs.PARSERS.values()] + [
            (lambda at, data, suffix=suffix: fuzz_captures.check(at, suffix, data), content)
            for suffix, content in fuzz_captures.seeds(folder)
        ]
        for number, (_, content) in enumerate(targets):
            (corpus / f"seed{number}").write_bytes(bytes([number]) + content)
        atheris.Setup(
            sys.argv, lambda data: data and targets[data[0] % len(targets)][0](folder, data[1:])
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
