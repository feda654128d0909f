# Compare the tree with the starting one, whatever has become of its own .git.
# Prints the paths that are left out, a NUL, and then the patch.
set -euo pipefail
export GIT_DIR=$scratch/start.git GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$scratch/index
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1
cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"
rm -f "$GIT_INDEX_FILE.lock"
git add -u

git ls-files -z -o --exclude-standard |
    while IFS= read -r -d '' path; do printf './%s\0' "$path"; done >"$scratch/new"
if [[ -s $scratch/new ]]; then
    # A folder in this list is a repository of its own. A file may vanish while we look.
    pick() { xargs -0 bash -c "find \"\$@\" -prune $1 2>/dev/null; true" find <"$scratch/new"; }
    fits="\\( -type l -o -type f -size -$((largest + 1))c \\)"
    pick "$fits -print0" | git update-index --add --remove --replace -z --stdin
    pick "! $fits -print"
fi
if [[ $list_ignored ]]; then
    git ls-files -o -i --exclude-standard --directory | grep -vxFf "$scratch/ignored" || true
fi
printf '\0'
git diff-index --cached --binary --no-renames HEAD
