import os
import re
import socket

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


@pytest.fixture
def only_loopback(monkeypatch, tmp_path):
    """Keeps the makers' libraries from the machine's credentials, and from every host but loopback."""
    for name in list(os.environ):
        if re.match(r"AWS_|AZURE_|GOOGLE_|GEMINI_|ANTHROPIC_|OPENAI_|\w+_PROXY$", name, re.IGNORECASE):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *more, **options):
        assert host == "127.0.0.1", f"a library tried to reach {host}"
        return resolve(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
