. "${0%/*}/wrapper.sh"
runner=cargo command= takes_value=
for word; do
    if [ -n "$takes_value" ]; then takes_value= && continue; fi
    case $word in
    --color | --config | -C | -Z) takes_value=1 ;;
    -* | +*) ;;
    *) command=$word && break ;;
    esac
done
case $command in test | t) ;; *) exec "$real" "$@" ;; esac
[ -n "$REMIT_REPORTS" ] || exec "$real" "$@"
claim "$@"

# In quiet mode Cargo doesn't print the tests' names, so those flags are removed.
dashes=
for word; do
    shift
    case $word in
    -q | --quiet | --no-fail-fast | --fail-fast) ;;
    --) dashes=1 && set -- "$@" --no-fail-fast -- ;;
    *) set -- "$@" "$word" ;;
    esac
done
[ -n "$dashes" ] || set -- "$@" --no-fail-fast --
if [ -f "$hooks/only-cargo" ]; then
    while IFS= read -r name; do set -- "$@" "$name"; done <"$hooks/only-cargo"
    exec "$real" "$@"
fi

# A test program with its own `main` may ignore `--list`, and would then run twice at once.
has_own_main() {
    find . -name Cargo.toml -exec awk '/^\[/ { table = $0 } /^harness *= *false/ && table !~ /bench/' {} + | grep -q .
}

# Cargo doesn't say which tests have started, so one that hangs is found by its absence from this list.
(sleep 2 && ! has_own_main && exec "$real" "$@" --list) >"$report.list" 2>&1 &
"$real" "$@"
status=$?
kill $! 2>/dev/null
exit $status
