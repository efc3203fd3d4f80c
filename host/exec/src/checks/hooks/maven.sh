. "${0%/*}/wrapper.sh"
[ -n "$REMIT_REPORTS" ] || exec "$real" "$@"
# The sandbox hides the machine's settings if they hold a password, so empty ones are used instead.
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
