"""Real `lpiwatch` processes for tests."""

import os
import subprocess

from lpiwatch.lab.running import DEADLINE_S, LPIWATCH, RunningService, free_port, wait_until

__all__ = ["DEADLINE_S", "LPIWATCH", "Service", "free_port", "lpiwatch", "wait_until"]


def lpiwatch(*arguments, **options):
    """Run a command to its end, and return the CompletedProcess with its output as text."""
    command = [*LPIWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


class Service(RunningService):
    """Keeps every message in `messages`."""

    def __init__(self, folder, *arguments, env=None, **popen):
        self.messages = []
        super().__init__(
            folder,
            *arguments,
            on_message=self.messages.append,
            env=os.environ | (env or {}),
            start_new_session=True,
            **popen,
        )

    def received(self, topic):
        return [message for message in self.messages if message["topic"] == topic]

    def wait_for(self, topic, where=lambda message: True, timeout_s=DEADLINE_S, new=False):
        """Return the first message of `topic` that meets `where`; with `new`, from now on."""
        skip = len(self.received(topic)) if new else 0
        return self.wait_until(
            lambda: next(filter(where, self.received(topic)[skip:]), None), timeout_s
        )

    def wait_ready(self):
        self.wait_until(lambda: self.get("/readyz")[0] == 200)
        return self
