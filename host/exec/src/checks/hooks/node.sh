. "${0%/*}/wrapper.sh"
runner=node
# A command that sets NODE_OPTIONS for itself would lose the hooks.
case $NODE_OPTIONS in *"$hooks/preload.cjs"*) ;; *) export NODE_OPTIONS="--require \"$hooks/preload.cjs\" $NODE_OPTIONS" ;; esac
if [ -z "$REMIT_REPORTS" ] || [ -n "$NODE_TEST_CONTEXT" ]; then exec "$real" "$@"; fi

is_runner=
for word; do
    case $word in
    --test) is_runner=1 ;;
    */node_modules/* | node_modules/*) ;;
    *.js | *.[cm]js | *.ts | *.[cm]ts) ! grep -qs "[\"']node:test[\"']" "$word" || is_runner=1 ;;
    esac
done
[ -n "$is_runner" ] || exec "$real" "$@"
case $("$real" --version) in v?.* | v1?.*) exec "$real" "$@" ;; esac
claim "$@"

# Each reporter needs a destination once there are two.
case "$NODE_OPTIONS $*" in
*--test-reporter-destination*) ;;
*--test-reporter*) set -- --test-reporter-destination=stdout "$@" ;;
*) set -- --test-reporter=spec --test-reporter-destination=stdout "$@" ;;
esac
[ ! -f "$hooks/only-node" ] || set -- "--test-name-pattern=$(cat "$hooks/only-node")" "$@"
export REMIT_REPORT="$report.jsonl"
exec "$real" "--test-reporter=$hooks/node.cjs" --test-reporter-destination=stdout "$@"
