export MSWEA_GLOBAL_CONFIG_DIR=$MARKETHALL_STATE MSWEA_CONFIGURED=true MSWEA_SILENT_STARTUP=1
export MSWEA_COST_TRACKING=ignore_errors LITELLM_LOCAL_MODEL_COST_MAP=True
case $MARKETHALL_FORMAT in
    chat) provider=openai class=litellm url=$OPENAI_BASE_URL ;;
    responses) provider=openai class=litellm_response url=$OPENAI_BASE_URL ;;
    anthropic) provider=anthropic class=litellm url=$ANTHROPIC_BASE_URL ;;
    google) provider=gemini class=litellm url=$GOOGLE_GEMINI_BASE_URL/v1beta ;;
esac
# Its command takes the task only as an argument, which the kernel limits to 128 kB.
exec "$MARKETHALL_PYTHON" -c '
import os, pathlib, sys
from minisweagent.run.mini import app
app([*sys.argv[1:], "--task=" + pathlib.Path(os.environ["MARKETHALL_PROMPT_FILE"]).read_text("utf-8")])
' --model "$provider/$MARKETHALL_MODEL" --model-class "$class" --agent-class default --cost-limit 0 \
    -c mini.yaml -c "model.model_kwargs.api_base=$url" -c model.model_kwargs.timeout=604800
