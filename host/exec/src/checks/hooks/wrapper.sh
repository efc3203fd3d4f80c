# Every wrapper starts by sourcing this file. The wrapper's first argument is the real program.
hooks=${0%/*} real=$1
shift

# Claims the report for this runner, so that a nested runner started by one of its tests can't add to it.
# The arguments are saved, so that a later round can restart the runner.
claim() {
    report=$(mktemp "$REMIT_REPORTS/$runner-XXXXXX") || exit
    { printf '%s\0' "$PWD"; env -0; printf '%s\0' /bin/sh "$0" "$real" "$@"; } >"$report.again"
    unset REMIT_REPORTS
}
