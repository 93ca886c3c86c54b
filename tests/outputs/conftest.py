from contextlib import ExitStack

import pytest
import zmq

from support.outputs import Outputs


@pytest.fixture
def start_outputs():
    with ExitStack() as started:

        def start(*arguments, **settings):
            outputs = Outputs(*arguments, **settings)
            started.callback(outputs.close)
            return outputs

        yield start


@pytest.fixture
def outputs(start_outputs):
    return start_outputs()


@pytest.fixture
def plain_subscriber():
    """Makes SUB sockets with nothing of ours in them."""
    context = zmq.Context()
    sockets = []

    def connect(endpoint, prefix="", **options):
        sockets.append(socket := context.socket(zmq.SUB))
        for option, value in {"rcvtimeo": 60_000, **options}.items():
            setattr(socket, option, value)
        socket.subscribe(prefix)
        socket.connect(endpoint)
        return socket

    yield connect
    context.destroy(0)
