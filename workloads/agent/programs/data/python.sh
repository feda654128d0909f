#!/usr/bin/env bash
# Start the Python beside this file. It sets no variable, so the commands that it runs find the image's own.
here=${BASH_SOURCE[0]%/*}
exec "$here/libraries/loader" --library-path "$here/libraries" "$here/interpreter/bin/python" -I -X utf8 "$@"
