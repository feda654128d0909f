"""Signing in to a cloud with its maker's library, which also renews what expires during a long run.

`sign_in = "environment"` uses only the credentials that the coordinator read. `sign_in = "default"` lets the
library search each worker's machine, which may include asking a metadata address.
"""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from markethall.workloads.models.providers import AZURE, BEDROCK, Provider
from markethall.workloads.models.secrets import Secrets

Signer = Callable[[str, Mapping[str, str], bytes], dict[str, str]]
"""Given a request's URL, headers and body, it returns the headers that prove who sends it. It may block."""

_AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_locks: dict[tuple[str, str | None], threading.Lock] = {}
"""Hundreds of trials start together, and only the first should fetch a token."""


def signed_headers(
    provider: Provider, region: str, key: str | None, url: str, headers: Mapping[str, str], body: bytes
) -> dict[str, str]:
    """Return the headers that sign a request. With no credentials in `key`, the library looks for its own."""
    with _locks.setdefault((provider.name, key), threading.Lock()):
        return _signer(provider, region, key)(url, headers, body)


@functools.cache
def _signer(provider: Provider, region: str, key: str | None) -> Signer:
    credentials = Secrets.unpack(key).credentials
    if provider is BEDROCK:
        return _amazon(credentials, region)
    return _azure(credentials) if provider is AZURE else _google(credentials)


def _amazon(given: Mapping[str, str], region: str) -> Signer:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials
    from botocore.exceptions import NoCredentialsError
    from botocore.session import get_session

    if given:
        pair = given["AWS_ACCESS_KEY_ID"], given["AWS_SECRET_ACCESS_KEY"]
        credentials = Credentials(*pair, given.get("AWS_SESSION_TOKEN"))
    elif (credentials := get_session().get_credentials()) is None:
        raise NoCredentialsError

    def sign(url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        service = "bedrock-mantle" if urlsplit(url).netloc.startswith("bedrock-mantle.") else "bedrock"
        request = AWSRequest("POST", url, dict(headers), body)
        SigV4Auth(credentials.get_frozen_credentials(), service, region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items() if name not in headers}

    return sign


def _azure(given: Mapping[str, str]) -> Signer:
    from azure.identity import ClientSecretCredential, DefaultAzureCredential, get_bearer_token_provider

    credential: ClientSecretCredential | DefaultAzureCredential
    if given:
        parts = given["AZURE_TENANT_ID"], given["AZURE_CLIENT_ID"], given["AZURE_CLIENT_SECRET"]
        # The user has named the authority, so the public cloud is not asked to vouch for it.
        authority = given.get("AZURE_AUTHORITY_HOST")
        credential = ClientSecretCredential(*parts, authority=authority, disable_instance_discovery=True)
    else:
        credential = DefaultAzureCredential()
    token = get_bearer_token_provider(credential, _AZURE_SCOPE)
    return lambda url, headers, body: {"authorization": f"Bearer {token()}"}


def _google(given: Mapping[str, str]) -> Signer:
    import google.auth
    from google.auth.transport.requests import Request
    from google.oauth2 import credentials as user
    from google.oauth2 import service_account

    credentials: Any
    if not given:
        credentials, _ = google.auth.default(scopes=_GOOGLE_SCOPES)
    elif given["type"] == "service_account":
        credentials = service_account.Credentials.from_service_account_info(given, scopes=_GOOGLE_SCOPES)
    else:
        credentials = user.Credentials.from_authorized_user_info(given)

    def sign(url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        if not credentials.valid:
            credentials.refresh(Request())
        signed: dict[str, str] = {}
        credentials.apply(signed)
        return signed

    return sign
