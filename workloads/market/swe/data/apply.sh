# Apply the patch on stdin, all or nothing, then put back the files that a patch may not change.
# Prints a NUL after each of: "applied" or git's complaint, then every path that was put back.
#
# paths: all that may have to be put back, parents first. guarded, shared: indices into paths.
# created: files that the patch creates. commands: the ways to apply it; none means byte for byte.
set -eo pipefail
patch=$scratch/patch.diff kept=$scratch/kept
cat >"$patch"
mkdir -p "$kept"

is_file() { [[ -L $1 || -f $1 ]]; }

for i in "${!paths[@]}"; do
    if is_file "${paths[i]}"; then
        cp -Pp -- "${paths[i]}" "$kept/$i"
    elif [[ -d ${paths[i]} ]]; then
        mkdir "$kept/$i"
    fi
done

unchanged() {
    if is_file "$kept/$1"; then
        is_file "${paths[$1]}" && git diff --no-index --quiet -- "$kept/$1" "${paths[$1]}"
    else
        ! is_file "${paths[$1]}"
    fi
}

put_back() {
    unchanged "$1" && return
    local path=${paths[$1]}
    rm -rf -- "$path"
    if is_file "$kept/$1"; then
        mkdir -p -- "$(dirname -- "$path")"
        cp -P -- "$kept/$1" "$path"
    fi
}

# The parts of a packaging file that steer the test runner.
runner_settings() {
    local line inside=
    [[ -f $1 ]] || return 0
    while IFS= read -r line || [[ $line ]]; do
        if [[ $line =~ ^[[:space:]]*\[ ]]; then
            [[ $line == *pytest* || $line == *tox* ]] && inside=yes || inside=
        fi
        if [[ $line && ($inside || $line =~ pytest11|ini_options|addopts) ]]; then echo "$line"; fi
    done <"$1"
}

exactly() {
    git init -q --bare --template= "$scratch/plain.git"
    mkdir -p "$scratch/plain.git/info"
    echo "$plain_attributes" >"$scratch/plain.git/info/attributes"
    # A file that git ignored at the start is new to the patch, though it is already here.
    for path in "${created[@]}"; do
        if is_file "$path"; then rm -f -- "$path"; fi
    done
    git --git-dir="$scratch/plain.git" --work-tree=. apply --whitespace=nowarn "$patch"
}

officially() {
    git config --global --add safe.directory "$PWD"
    if [[ -f .git/index ]]; then cp -p .git/index "$kept/index"; fi
    for command in "${commands[@]}"; do
        $command "$patch" </dev/null && return
        git apply --check --reverse "$patch" 2>/dev/null && [[ $command == patch* ]] && return
        for i in "${!paths[@]}"; do
            put_back "$i"
            rm -f -- "${paths[i]}.rej"
        done
        if [[ -f $kept/index ]]; then cp -p "$kept/index" .git/index; fi
    done
    return 1
}

if [[ ${#commands[@]} == 0 ]]; then way=exactly; else way=officially; fi
if ! $way >"$scratch/complaint" 2>&1; then
    head -c 4000 "$scratch/complaint"
    exit
fi
printf 'applied\0'
for i in "${shared[@]}"; do
    [[ $(runner_settings "$kept/$i") == "$(runner_settings "${paths[i]}")" ]] || guarded+=("$i")
done
for i in "${guarded[@]}"; do
    if ! unchanged "$i"; then
        printf '%s\0' "${paths[i]}"
        put_back "$i"
    fi
done
