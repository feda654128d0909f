import pytest

from markethall.workloads.models import constants
from support.endpoint import FORMATS, Endpoint


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(constants, "FIRST_BACKOFF_SECONDS", 0.0002)


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param


@pytest.fixture
def serve():
    """Starts endpoints, and fails the test if one of them was sent a request that breaks its format."""
    started = []

    def start(script, **options):
        started.append(Endpoint(script, **options).start())
        return started[-1]

    yield start
    for endpoint in started:
        endpoint.stop()
    assert not [why for endpoint in started for why in endpoint.invalid]
