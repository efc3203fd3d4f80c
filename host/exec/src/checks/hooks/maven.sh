. "${0%/*}/wrapper.sh"
[ -n "$REMIT_REPORTS" ] || exec "$real" "$@"
# The machine's own settings can't be read where they hold a password.
if [ -e /etc/maven ] && ! cat /etc/maven/settings.xml >/dev/null 2>&1; then
    echo '<settings/>' >"$hooks/settings.xml"
    set -- --global-settings "$hooks/settings.xml" "$@"
fi
if [ -f "$hooks/only-maven" ]; then
    : >"$REMIT_REPORTS/maven.narrowed"
    set -- "$@" "-Dtest=$(cat "$hooks/only-maven")" -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false
fi
unset REMIT_REPORTS
exec "$real" --offline --batch-mode --fail-at-end "$@"
