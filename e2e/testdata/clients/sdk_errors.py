"""Calls an API with a vendor's SDK, and prints what came of each call as JSON.

Usage: sdk_errors.py openai|anthropic BASE_URL KEY...
"""

import json
import sys

vendor, base_url, *keys = sys.argv[1:]
sdk = __import__(vendor)
messages = [{"role": "user", "content": "Hello"}]


def call(key):
    attempts = []
    http_client = sdk.DefaultHttpxClient(trust_env=False, event_hooks={"request": [attempts.append]})
    if vendor == "openai":
        api = sdk.OpenAI(base_url=base_url + "/v1", api_key=key, http_client=http_client).chat.completions
    else:
        api = sdk.Anthropic(base_url=base_url, api_key=key, http_client=http_client).messages
    try:
        response = api.with_raw_response.create(model="small", max_tokens=50, messages=messages)
        return {"attempts": len(attempts), "headers": dict(response.headers)}
    except sdk.APIStatusError as error:
        return {"attempts": len(attempts), "class": type(error).__name__, "message": str(error)}


print(json.dumps([call(key) for key in keys]))
