"""Calls a gateway with the vendors' SDKs. Usage: llm_calls.py URL NAME=KEY..."""

import sys

import anthropic
import openai

URL = sys.argv[1]
MESSAGES = [{"role": "user", "content": "Say something."}]
ANSWER = " word" * 40


def openai_client(key):
    return openai.OpenAI(base_url=URL + "/v1", api_key=key, max_retries=0)


def anthropic_client(key):
    return anthropic.Anthropic(base_url=URL, api_key=key, max_retries=0)


def chat(key):
    answer = openai_client(key).chat.completions.create(model="large", messages=MESSAGES)
    assert answer.choices[0].message.content == ANSWER


def chat_stream(key):
    chunks = list(openai_client(key).chat.completions.create(model="large", messages=MESSAGES, stream=True))
    # An event that the client did not ask for would have no choices.
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == ANSWER
    assert all(chunk.usage is None for chunk in chunks)


def chat_stream_with_usage(key):
    stream = openai_client(key).chat.completions.create(
        model="large", messages=MESSAGES, stream=True, stream_options={"include_usage": True}
    )
    assert list(stream)[-1].usage.total_tokens == 940


def responses(key):
    assert openai_client(key).responses.create(model="large", input="Say something.").output_text == ANSWER


def responses_stream(key):
    events = list(openai_client(key).responses.create(model="large", input="Say something.", stream=True))
    assert events[-1].response.output_text == ANSWER


def messages(key):
    answer = anthropic_client(key).messages.create(model="large", max_tokens=100, messages=MESSAGES)
    assert answer.content[0].text == ANSWER


def messages_stream(key):
    with anthropic_client(key).messages.stream(model="large", max_tokens=100, messages=MESSAGES) as stream:
        assert "".join(stream.text_stream) == ANSWER


def stop_after_ten_words(key):
    stream = openai_client(key).chat.completions.create(
        model="large",
        messages=MESSAGES,
        max_tokens=4000,
        stream=True,
        extra_headers={"x-mock-output": "10", "x-mock-stall": "words"},
    )
    with stream:
        for _ in zip(range(10), stream):
            pass


for argument in sys.argv[2:]:
    name, key = argument.split("=")
    globals()[name](key)
