# Keep the harness's own copy of the new repository, and the shell variables that commands will get.
# Prints the number of commits that can be read in the repository.
set -euo pipefail
# The index keeps its time: git needs it to notice an edit made in the same second.
cp -Rp .git "$scratch/start.git"
git ls-files -o -i --exclude-standard --directory >"$scratch/ignored"
(
    set +eu
    if [[ $activate && -f /opt/miniconda3/bin/activate ]]; then
        source /opt/miniconda3/bin/activate && conda activate testbed
    fi >/dev/null 2>&1
    export LANG=${LANG:-C.UTF-8} PAGER=cat GIT_PAGER=cat GIT_EDITOR=true PIP_RETRIES=0 PIP_PROGRESS_BAR=off
    export -n PWD OLDPWD SHLVL
    export -p >"$scratch/variables"
)
git cat-file --batch-all-objects --batch-check='%(objecttype)' | grep -c '^commit$'
