"""What every source of samples offers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

from lpiwatch.iq.block import Block


class Source(ABC):
    """A stream of blocks. Opening it checks all that can be checked, and raises BadInput."""

    live = False  # a live source cannot wait for us, so what we cannot take is dropped
    repeatable = True  # unless it is live, `blocks` may be called again; a pipe cannot
    rate_hz: float | None = None  # set only if it never changes and indices begin at 0

    def __init__(self, name: str, sample_count: int | None = None) -> None:
        self.name = name  # the default for `receiver`
        self.sample_count = sample_count  # if known beforehand
        self.rejected: Counter[str] = Counter()  # frames or packets refused, by reason

    @abstractmethod
    def blocks(self) -> Iterator[Block | None]:
        """Yield blocks in order; each is valid only until the next is asked for.

        A live source yields None about four times a second while nothing arrives.
        """

    def seek(self, index: int) -> None:  # noqa: B027  (reading and dropping is always right)
        """Allow `blocks` to leave out any samples before `index`. The rest stay as they were."""

    def close(self) -> None:  # noqa: B027  (most sources hold nothing open)
        """Release sockets and files."""
