"""The tunable numbers of the model client and the loop. docs/models.md states those that users meet."""

DEFAULT_MAX_TOKENS = 8000
DEFAULT_TIMEOUT_SECONDS = 600.0
DEFAULT_SILENCE_SECONDS = 300.0

# Sizes
REPLY_BYTES = 8 * 2**20
STREAM_BYTES = 128 * 2**20
"""A stream wraps each token in an event of a few hundred bytes."""
TOOL_OUTPUT_CHARACTERS = 200_000
CALLS_PER_REPLY = 128
JSON_DEPTH = 48
ERROR_CHARACTERS = 600
SEARCHED_CHARACTERS = 8000
"""How much of an error's body is searched for its cause."""
NAME_CHARACTERS = 200
LARGEST_COUNT = 12_000_000
"""No model's window holds more tokens, so a reported count above this is garbage."""
MALFORMED_REPLIES_IN_A_ROW = 5

# Retries of one call
TRIES = 7
"""For faults of the network or the provider. The waits between them come to between 32 and 63 seconds."""
FIRST_BACKOFF_SECONDS = 1.0
CUT_OFF_TRIES = 3
"""Fewer, since each may have been billed."""
REFUSALS = 1000
"""A backstop. The cluster waits after a throttled call, and pauses an agent whose key or quota fails."""
RETRY_AFTER_SECONDS = 24 * 3600.0

# Connections, shared by all the trials of a process
CONNECTIONS = 4096
CONNECT_SECONDS = 20.0
IDLE_CONNECTION_SECONDS = 4.0
"""Common servers hang up after five idle seconds, and a request that meets that counts as cut off."""
KEEPALIVE_PROBE_SECONDS = 60

# The upper bound on a prompt. No token is shorter than a byte, but servers add text of their own.
REQUEST_OVERHEAD_TOKENS = 128
TOOLS_OVERHEAD_TOKENS = 640
ITEM_OVERHEAD_TOKENS = 32
LEAST_REPLY_TOKENS = 16
"""No call is made with less room for its reply."""

# Fitting the window
BYTES_PER_TOKEN = 3.5
REPLY_SHARE_OF_WINDOW = 0.25
"""The most of a context window that is held back for the reply."""
KEPT_SHARE = 0.25
"""Of the room for turns, how much is still filled after a trim. The less, the rarer the cache misses."""
LEAST_ROOM_FOR_TURNS = 4000
NEAR_STATED_WINDOW = 0.9
"""An overflow is the model's own only if its prompt can fill this share of the server's stated window."""
NEAR_KNOWN_WINDOW = 0.6
"""The same for a window that only we know. It is lower, since some providers keep a third for the reply."""
SHARE_AFTER_OVERFLOW = 0.75
"""When an endpoint says that a prompt is too long, its window is taken to be this share of the prompt."""

# A server that reports fewer tokens than this allows has dropped input.
MOST_BYTES_PER_TOKEN = 12
NOTICEABLE_BYTES = 2000

# Signs that a server does not follow an agent's settings
OVERRUN_SHARE = 1.1
"""A reply that passes this share of `max_tokens`, and `OVERRUN_TOKENS` more, has ignored the limit."""
OVERRUN_TOKENS = 16
EARLY_CUT_SHARE = 0.5
"""A reply that is cut off below this share of its `max_tokens` met some other limit."""
REPLIES_TO_JUDGE = 5
"""So many replies with no tool call, or none of the reasoning that was asked for, put the server in doubt."""
CACHEABLE_TOKENS = 4096
"""Every provider that has a cache keeps a prompt of this size."""

REASONING_SHARE = {"minimal": 0.1, "low": 0.2, "medium": 0.5, "high": 0.75, "xhigh": 0.85, "max": 0.9}
"""An effort as a share of `max_tokens`, for models that take only a budget."""

# The preflight
PREFLIGHT_TRIES = 3
PREFLIGHT_SHARE_OF_TRIAL = 0.02
"""The padded prompt has at most this share of all the input that one long trial is expected to use."""
PREFLIGHT_SHARE_OF_ROOM = 0.75
"""And at most this share of what a declared context window leaves for a prompt."""
PREFLIGHT_FEWEST_WORDS = 1000
PREFLIGHT_MOST_WORDS = 48_000
"""These fit in one tool's output."""
PREFLIGHT_WORDS_COUNTED = 0.8
"""A server that counts fewer tokens than this for each word of padding has dropped some."""
PREFLIGHT_SHORT_REPLY_TOKENS = 32
