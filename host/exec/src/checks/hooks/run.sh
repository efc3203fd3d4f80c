# Runs one of the team's commands, after the build if there is one.
line=$REMIT_LINE build=$REMIT_BUILD rounds=$REMIT_ROUNDS seconds=$REMIT_SECONDS top=$REMIT_TOP keeps=$REMIT_KEEPS
unset REMIT_LINE REMIT_BUILD REMIT_ROUNDS REMIT_SECONDS REMIT_TOP REMIT_KEEPS
work=${REMIT_REPORTS%/*}

# The host watches this file too, to check that it can detect which files are opened.
true <"$top/.git/HEAD"

if [ -n "$build" ]; then
    (cd "$top" && unset REMIT_REPORTS && exec /bin/sh -c "$build") >"$work/build.log" 2>&1 || {
        status=$?
        cat "$work/build.log"
        if [ -z "$keeps" ]; then
            : >"$work/build-failed"
            exit $status
        fi
        # This command may be what mends the build.
        echo "[remit: the build exited with $status, and the command runs without it]"
    }
    if [ -n "$keeps" ]; then
        # The host tells the build's writes from the command's by their times, so wait for the clock to move on.
        : >"$work/built"
        until : >"$work/now" && [ "$work/now" -nt "$work/built" ]; do :; done
    fi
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
