# Runs one of the team's commands, after the build if there is one.
line=$REMIT_LINE build=$REMIT_BUILD rounds=$REMIT_ROUNDS seconds=$REMIT_SECONDS top=$REMIT_TOP
unset REMIT_LINE REMIT_BUILD REMIT_ROUNDS REMIT_SECONDS REMIT_TOP
work=${REMIT_REPORTS%/*}

# The host watches this file too, to check that it can detect which files are opened.
true <"$top/.git/HEAD"

if [ -n "$build" ]; then
    (cd "$top" && unset REMIT_REPORTS && exec /bin/sh -c "$build") >"$work/build.log" 2>&1 || {
        status=$?
        cat "$work/build.log"
        : >"$work/build-failed"
        exit $status
    }
fi
[ "$rounds" -gt 1 ] || exec /bin/sh -c "$line" sh "$@"

# Each runner leaves a `.again` file that restarts it, so later rounds skip the command line's other steps.
/bin/sh -c "$line" sh "$@"
mv "$REMIT_REPORTS" "$work/round-0"
set -- "$work"/round-0/*.again
round=1 deadline=$(($(date +%s) + seconds))
while [ -f "$1" ] && [ $round -lt "$rounds" ] && [ "$(date +%s)" -lt $deadline ]; do
    mkdir "$REMIT_REPORTS"
    for runner; do
        xargs -0 -x /bin/sh -c 'cd "$0" && exec env -i "$@"' <"$runner"
    done >"$REMIT_REPORTS/output" 2>&1
    mv "$REMIT_REPORTS" "$work/round-$round"
    round=$((round + 1))
done
