import os
from pathlib import Path

import pytest
from hypothesis import settings

from support.service import Service

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which cannot be shipped: their licences vary."""
    folder = os.environ.get("LPIWATCH_TEST_CAPTURES")
    if not folder:
        pytest.skip("needs real recordings: set LPIWATCH_TEST_CAPTURES to their folder")
    return Path(folder)


@pytest.fixture
def start_service(tmp_path):
    """Start `lpiwatch run ARGUMENTS` on free ports. It is stopped when the test ends."""
    services = []

    def start(*arguments, **options):
        services.append(Service(tmp_path / f"service{len(services)}", *arguments, **options))
        return services[-1]

    yield start
    for service in services:
        service.close()
