. "${0%/*}/wrapper.sh"
[ -n "$REMIT_REPORTS" ] || exec "$real" "$@"
unset REMIT_REPORTS
for word; do
    shift
    case $word in --fail-fast | --offline | --continue | --daemon | --no-daemon) ;; *) set -- "$@" "$word" ;; esac
done
exec "$real" "$@" --offline --continue --no-daemon
