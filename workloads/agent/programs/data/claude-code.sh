export CLAUDE_CONFIG_DIR=$MARKETHALL_STATE IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
export ANTHROPIC_DEFAULT_{OPUS,SONNET,HAIKU}_MODEL=$MARKETHALL_MODEL CLAUDE_CODE_SUBAGENT_MODEL=$MARKETHALL_MODEL
export CLAUDE_CODE_MAX_OUTPUT_TOKENS=$MARKETHALL_MAX_TOKENS
# A call may wait long for the budget or a rate limit, and a shop for its rivals. These are milliseconds.
export API_TIMEOUT_MS=604800000 API_FORCE_IDLE_TIMEOUT=0 MCP_TOOL_TIMEOUT=604800000 CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=0
export MCP_CONNECTION_NONBLOCKING=false MCP_TIMEOUT=300000 MCP_CONNECT_TIMEOUT_MS=300000
servers=
if [[ $MARKETHALL_MCP_URL ]]; then
    servers='"shop": {"type": "http", "url": "'$MARKETHALL_MCP_URL'", "timeout": 604800000, "alwaysLoad": true}'
fi
exec "$MARKETHALL_PACKAGES/claude_agent_sdk/_bundled/claude" --print --model "$MARKETHALL_MODEL" \
    --dangerously-skip-permissions --disallowedTools WebSearch WebFetch \
    --mcp-config "{\"mcpServers\": {$servers}}" --strict-mcp-config <"$MARKETHALL_PROMPT_FILE"
