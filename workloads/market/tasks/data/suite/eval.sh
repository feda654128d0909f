#!/bin/bash
set -uxo pipefail
git checkout HEAD -- tests
git apply -v - <<'EOF_HIDDEN_TESTS'
@TEST_PATCH@
EOF_HIDDEN_TESTS
# Python versions name a test's class differently, so only the test's own name is kept.
: '>>>>> Start Test Output'
python3 -B -m unittest -v tests.test_@REPO@ tests.test_issue 2>&1 | sed -E 's/^(test_[a-z_]+) \([^)]*\)/\1/'
: '>>>>> End Test Output'
