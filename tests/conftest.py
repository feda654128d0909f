import functools
import signal

import pytest
from hypothesis import HealthCheck, settings

from support.needs import missing

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# Under nohup, or in a shell's background, the runs that tests start would inherit a deafness to these.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)


@functools.cache
def engine_answers():
    import docker

    try:
        return docker.from_env().ping()
    except docker.errors.DockerException:
        return False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A group runs in one process: the tests of a file share fixtures, and Docker tests the engine."""
    for item in items:
        if in_docker := item.get_closest_marker("docker"):
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group("docker" if in_docker else item.path.stem))


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and not engine_answers():
        missing("no Docker engine answers")
