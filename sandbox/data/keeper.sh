# The first process of a sandbox. It ends the sandbox when its owner hangs up or falls silent, and
# kills commands on request. It forks nothing to do so, which keeps it working when no pid is left.
#
# Every command's shell sets its limit on file locks, which Linux never enforces, to a number of its
# own: its tag. All that the command starts inherits the tag, even a daemon with an empty environment.
#
# $1 seconds of silence to bear; $2 the digits that begin this sandbox's tags; $3 a folder to remove.
trap '' HUP INT QUIT TERM USR1 USR2 PIPE

kill_tagged() {
    local pattern="Max file locks +$1" stopped=' ' more=yes rounds=0 process pid limits
    # Stop them all first, so that none can replace those that are killed.
    while [[ $more && $((rounds++)) -lt 100 ]]; do
        more=
        for process in /proc/[0-9]*; do
            pid=${process#/proc/} limits=
            [[ $stopped == *" $pid "* ]] && continue
            read -r -d '' limits <"$process/limits"
            [[ $limits =~ $pattern ]] && kill -STOP "$pid" && stopped+="$pid " more=yes
        done
    done
    for pid in $stopped; do kill -KILL "$pid"; done
} 2>/dev/null

while read -r -t "$1" tag; do
    if [[ $tag == "$2"* ]]; then
        kill_tagged "$tag"
        echo killed
    fi
done

if [[ $3 ]]; then
    kill_tagged "$2"
    rm -rf "$3" || { chmod -R u+rwx "$3" && rm -rf "$3"; }
fi 2>/dev/null
