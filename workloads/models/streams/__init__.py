"""Streamed replies, put together into the body that the same call would have brought unstreamed.

    stream = format_for(agent).stream()
    for chunk in received:
        stream.feed(chunk)
    body = stream.body()

All that reads usage, replies and errors then has one form to read. A stream needs no client and no agent.
"""
