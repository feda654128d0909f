export CODEX_HOME=$MARKETHALL_STATE
week=604800
# A login shell would reset PATH, and so lose the task's own Python.
cat >"$CODEX_HOME/config.toml" <<END
model_provider = "markethall"
web_search = "disabled"
allow_login_shell = false
check_for_update_on_startup = false

[model_providers.markethall]
name = "markethall"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"

[analytics]
enabled = false

[features]
apps = false
plugins = false
END
if [[ $MARKETHALL_MCP_URL ]]; then
    cat >>"$CODEX_HOME/config.toml" <<END

[mcp_servers.shop]
url = "$MARKETHALL_MCP_URL"
required = true
startup_timeout_sec = 300
tool_timeout_sec = $week
END
fi
exec "$MARKETHALL_PACKAGES/codex_cli_bin/bin/codex" exec --model "$MARKETHALL_MODEL" \
    --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check - <"$MARKETHALL_PROMPT_FILE"
