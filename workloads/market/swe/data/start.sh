# Turn the current folder into a repository of one commit, which holds the tree just as it stands.
# Nothing of the old repository is kept, so no later commit can be read, even by its hash.
set -euo pipefail
git config --global --add safe.directory "$PWD"
tag= old_stores=()
: >"$scratch/tracked"
: >"$scratch/exclude"
if [[ -e .git ]]; then
    git ls-files -z >"$scratch/tracked"
    # Some projects take their version from the latest tag behind them.
    tag=$(git describe --tags --abbrev=0 2>/dev/null) || true
    old=$(git rev-parse --git-common-dir)
    cat "$old/info/exclude" >"$scratch/exclude" 2>/dev/null || true
    while IFS= read -r line; do
        [[ $line == 'alternate: '* ]] && old_stores+=("${line#alternate: }")
    done < <(git count-objects -v)
    rm -rf -- "$(cd "$old" && pwd -P)" ${old_stores[@]+"${old_stores[@]}"}
fi
find . -name .git -prune -exec rm -rf {} +

git init -q --template= .
git symbolic-ref HEAD refs/heads/main
mkdir .git/info
echo "$plain_attributes" >.git/info/attributes
{ cat "$scratch/exclude"; printf '\n%s' '__pycache__/' '*.pyc' '.pytest_cache/' ''; } >.git/info/exclude
printf '[user]\nname = developer\nemail = developer@example.invalid\n[gc]\nauto = 0\n' >>.git/config

# One uncompressed pack is several times quicker to write than thousands of loose objects.
add() { git -c core.bigFileThreshold=1 -c core.compression=0 "$@"; }
add add -A
while IFS= read -r -d '' path; do
    if [[ -f $path || -L $path ]]; then printf '%s\0' "$path"; fi
done <"$scratch/tracked" | add update-index --add -z --stdin
GIT_AUTHOR_DATE='2000-01-01T00:00:00Z' GIT_COMMITTER_DATE='2000-01-01T00:00:00Z' \
    git commit -q --allow-empty -m 'Starting point'
if [[ $tag ]]; then git tag -- "$tag"; fi
