# A queue of jobs on the first of some plain hosts. ssh.py sends this with each request.
#
#     HOME HOST submit ID NAME SECONDS LOG SCRIPT
#     HOME HOST list
#     HOME HOST cancel ID...
#
# A job has a file with its name, state and process group, which it keeps locked while it lives.
# Only this host ever takes these locks, so they need not reach any other.
set -eu
[ -d "$1" ] || { echo "$2 cannot see $1" >&2; exit 1; }
queue=$1/jobs/$UID/on-$2
(umask 077 && mkdir -p "$queue") && cd "$queue"
request=$3
shift 3

is_alive() { [ -e "$1.job" ] && ! flock --nonblock --shared "$1.job" true; }

run_in_turn() {
    trap : TERM  # wait for the script, which gets the signal too
    trap 'rm -f "$id.job" "$id.sh"' EXIT
    id=$1
    echo "$2 pending $$" >&8
    echo "$id" >&3 && exec 3>&- 9>> turn
    flock 9 || exit
    echo "$2 running $$" >&8
    SWEEPYARD_JOB_ID=$id SWEEPYARD_JOB_ENDS=$(($(date +%s) + $3)) \
        timeout --foreground --kill-after=10 "$3" bash "$PWD/$id.sh" 8>&- 9>&-
}

case $request in
submit)
    printf %s "$5" > "$1.sh"
    exec 8>> "$1.job" && flock 8
    setsid --fork bash -c "$(declare -f run_in_turn); run_in_turn \"\$@\"" sweepyard "$1" "$2" "$3" \
        3>&1 >> "$4" 2>&1 < /dev/null | cat
    ;;
list)
    for file in *.job; do
        if is_alive "${file%.job}"; then echo "job ${file%.job} $(tail -n 1 "$file")"; fi
    done
    echo end
    ;;
cancel)
    for id; do
        if is_alive "$id"; then kill -TERM -- "-$(tail -n 1 "$id.job" | cut -d ' ' -f 3)"; fi
    done
    ;;
esac
