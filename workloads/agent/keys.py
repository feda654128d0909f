"""Reading an agent's secrets from the coordinator's environment. No message here repeats a value."""

import importlib.util
import json
import os
import re
from pathlib import Path

from markethall.results.errors import InputError
from markethall.workloads.models.providers import VERTEX
from markethall.workloads.models.secrets import Secrets
from markethall.workloads.models.spec import Agent


def key_variables(agent: Agent) -> tuple[str, ...]:
    """Name the variables that may hold the key. A provider's usual key never goes to another URL."""
    if agent.scripted or agent.sign_in:
        return ()
    if agent.api_key_env:
        return (agent.api_key_env,)
    return agent.provider.key_variables if agent.at_its_provider else ()


def secret_variables(agent: Agent) -> tuple[str, ...]:
    """Name all the variables that the agent's secrets are read from."""
    library = agent.provider.library if agent.sign_in == "environment" else None
    return (
        *key_variables(agent),
        *(library.variables if library else ()),
        *(agent.headers_env or {}).values(),
    )


def api_key(agent: Agent) -> str | None:
    """Return the agent's secrets, packed as `Secrets.packed` says, or None for an agent that needs none."""
    if agent.scripted:
        return None
    named = agent.headers_env or {}
    headers = {name: _required(agent, variable, f"its header {name}") for name, variable in named.items()}
    return Secrets(_key(agent), headers, _credentials(agent)).packed()


def _key(agent: Agent) -> str | None:
    variables = key_variables(agent)
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise InputError(
                    f"agents.{agent.name}: {variable} holds characters that no key has. Set it again."
                )
            return key
    if variables:
        otherwise = " A cloud's own credentials need sign_in." if agent.provider.library else ""
        raise InputError(
            f"agents.{agent.name} needs a key, and {variables[0]} is not set. "
            f"Run `export {variables[0]}=...`, or name another variable in api_key_env.{otherwise}"
        )
    return None


def _required(agent: Agent, variable: str, purpose: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise InputError(f"agents.{agent.name} needs {variable} for {purpose}. Run `export {variable}=...`.")
    if not value.isprintable():
        raise InputError(f"agents.{agent.name}: {variable} must hold one line. Set it again.")
    return value


def _credentials(agent: Agent) -> dict[str, str]:
    library = agent.provider.library
    if not agent.sign_in or library is None:
        return {}
    package = library.module.partition(".")[0]
    if not importlib.util.find_spec(package) or not importlib.util.find_spec(library.module):
        install = f"pip install 'markethall[{agent.provider.name}]'"
        raise InputError(
            f"agents.{agent.name}: sign_in needs the cloud's library. Run `{install}` on every node."
        )
    if agent.sign_in == "default":
        return {}
    given = [*library.variables, *(name for name in library.optional_variables if os.environ.get(name))]
    values = {name: _required(agent, name, "sign_in") for name in given}
    return _google_file(agent, Path(values[given[0]])) if agent.provider is VERTEX else values


def _google_file(agent: Agent, path: Path) -> dict[str, str]:
    """Its content goes to the workers, which may be on machines that lack the file."""
    where = f"agents.{agent.name}: GOOGLE_APPLICATION_CREDENTIALS"
    try:
        fields = dict(json.loads(path.expanduser().read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(f"{where} must be the path of a JSON file of credentials") from None
    if fields.get("type") not in ("service_account", "authorized_user"):
        raise InputError(f'{where} holds no key of a service account or a user; use sign_in = "default"')
    return {name: value for name, value in fields.items() if isinstance(value, str)}
