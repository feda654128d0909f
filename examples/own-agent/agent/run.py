"""A whole agent program. It fixes a repository with a shell, or runs a shop with the shop's tools."""

import json
import os
import subprocess
import urllib.request
from pathlib import Path

SHOP = os.environ["MARKETHALL_MCP_URL"]  # It is empty in an attempt.
BASH = {
    "name": "bash",
    "description": "Run a command in the repository. When the work is done, reply without a tool call.",
    "inputSchema": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}


def post(url, body):
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    headers["Authorization"] = "Bearer " + os.environ["OPENAI_API_KEY"]
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def shop(method, **params):
    return post(SHOP, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]


def use(name, arguments):
    if SHOP:
        return shop("tools/call", name=name, arguments=arguments)["content"][0]["text"]
    command = ["timeout", "120", "bash", "-c", arguments["command"]]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return f"{done.stdout[-10_000:].decode(errors='replace')}\n[exit code {done.returncode}]"


tools = []
for tool in shop("tools/list")["tools"] if SHOP else [BASH]:
    function = {"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}
    tools.append({"type": "function", "function": function})
messages = [{"role": "user", "content": Path(os.environ["MARKETHALL_PROMPT_FILE"]).read_text("utf-8")}]

while True:
    request = {"model": os.environ["MARKETHALL_MODEL"], "messages": messages, "tools": tools}
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request)["choices"][0]["message"]
    if not reply.get("tool_calls"):
        break
    messages.append(reply)
    for call in reply["tool_calls"]:
        try:
            result = use(call["function"]["name"], json.loads(call["function"]["arguments"] or "{}"))
        except (ValueError, KeyError, TypeError) as mistake:
            result = f"error: the arguments could not be read: {mistake!r}"
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
