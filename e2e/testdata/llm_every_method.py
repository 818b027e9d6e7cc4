"""Calls every method of the vendors' SDKs, each with a key of its own.

Usage: llm_every_method.py URL

For each call that sent a POST or opened a socket, it prints a line of JSON. It fails
if a method that can do so did not, so that a new SDK cannot add one unseen.
"""

import contextlib
import functools
import inspect
import itertools
import json
import sys
import warnings

import anthropic
import openai
from websockets.exceptions import InvalidStatus

URL = sys.argv[1]
FILE = ("a.txt", b"a few bytes")
MESSAGES = [{"role": "user", "content": "Say something."}]

# These are given to each method that takes them.
ALWAYS = {"model": "large", "input": "Say something.", "messages": MESSAGES, "max_tokens": 100, "file": FILE}
# These are given where they are required. Any other required argument is a word.
REQUIRED = {
    "files": [FILE],
    "archive": FILE,
    "recording": FILE,
    "video": FILE,
    "data": FILE,
    "tools": [],
    "tool_outputs": [],
    "bytes": 11,
    "response_id": "resp_1",
    "completion_id": "chatcmpl-1",
    "agent_id": "agent_1",
    "thread_id": "thread_1",
    "run_id": "run_1",
}
MODELS = {"images": "draw", "speech": "speak", "transcriptions": "transcribe", "translations": "transcribe"}
# These methods need more than their signatures say.
SPECIAL = {
    "openai.images.edit": {"image": FILE},
    "openai.images.create_variation": {"image": FILE},
    "openai.audio.voices.create": {"prompt": "word", "type": "prompt"},
    "openai.admin.organization.update": {"title": "word"},
    "openai.admin.organization.external_keys.create": {"external_id": "word", "kms_arn": "word", "role_arn": "word"},
    "openai.beta.agents.automations.create": {"run_at": 1},
    "openai.beta.agents.environments.files.create": {"file_id": "word"},
    "openai.uploads.upload_file_chunked": {"file": FILE[1], "filename": "a.txt", "bytes": 11},
    "openai.beta.agents.environments.files.upload": {"file": __file__, "path": "/workspace/a"},
}

answers = []


def only_posts(request):
    """Ends a method at its first GET or DELETE, as one that polls would never return."""
    if request.method != "POST":
        raise ConnectionAbortedError


def note(response):
    body = response.read().decode() if response.status_code >= 400 else ""
    answers.append({"status": response.status_code, "body": body})


def methods(resource, name):
    """Yields the name of each public method below a resource."""
    for field, member in inspect.getmembers(type(resource)):
        if field.startswith(("_", "with_")):
            continue
        if isinstance(member, (functools.cached_property, property)):
            below = getattr(resource, field)
            if hasattr(below, "_client") and hasattr(below, "_post"):
                yield from methods(below, f"{name}.{field}")
        elif inspect.isfunction(member) and "." in name:
            yield f"{name}.{field}"


def find(client, name):
    return functools.reduce(getattr, name.split(".")[1:], client)


def arguments_of(name, method):
    arguments = {}
    for parameter in inspect.signature(method).parameters.values():
        if parameter.name in ALWAYS:
            arguments[parameter.name] = ALWAYS[parameter.name]
        elif parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD:
            arguments[parameter.name] = REQUIRED.get(parameter.name, "word")
    resource = name.split(".")[-2]
    if "model" in arguments:
        arguments["model"] = MODELS.get(resource, "large")
    return arguments | SPECIAL.get(name, {})


def run(method, arguments):
    """Calls a method, and reads to its end whatever that returns."""
    try:
        with contextlib.ExitStack() as stack:
            result = method(**arguments)
            if hasattr(result, "__enter__"):
                result = stack.enter_context(result)
            if hasattr(result, "__iter__"):
                list(result)
    except InvalidStatus as refusal:
        answers.append({"status": refusal.response.status_code, "body": refusal.response.body.decode()})
    except Exception as error:  # The mock's answers lack fields that some methods go on to read.
        return error
    return None


def main():
    warnings.simplefilter("ignore")
    hooks = {"request": [only_posts], "response": [note]}
    clients = {
        "openai": openai.OpenAI(
            base_url=URL + "/v1",
            websocket_base_url=URL.replace("http", "ws", 1) + "/v1",
            api_key="-",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(event_hooks=hooks),
        ),
        "anthropic": anthropic.Anthropic(
            base_url=URL, api_key="-", max_retries=0, http_client=anthropic.DefaultHttpxClient(event_hooks=hooks)
        ),
    }
    accounts = (f"c{number}" for number in itertools.count())
    account = next(accounts)
    missed = []
    for vendor, client in clients.items():
        for name in list(methods(client, vendor)):
            method = find(client, name)
            variants = [{}]
            if "stream" in inspect.signature(method).parameters:
                variants.append({"stream": True})
            for variant in variants:
                client.api_key = client.admin_api_key = "key-" + account
                answers.clear()
                error = run(method, arguments_of(name, method) | variant)
                if answers:
                    print(json.dumps({"method": name + " as a stream" * len(variant), "account": account, "answers": answers}))
                    account = next(accounts)
                elif name.endswith(".connect") or "self._post" in inspect.getsource(inspect.unwrap(method)):
                    missed.append(f"{name}: {error!r}")
    if missed:
        sys.exit("These sent nothing:\n" + "\n".join(missed))


main()
