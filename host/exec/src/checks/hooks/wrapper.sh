# What every wrapper starts with. Its first argument is the real program.
hooks=${0%/*} real=$1
shift

# Takes the report for this runner, so that a runner which one of its tests starts adds nothing to it.
# The arguments are those that would start it again.
claim() {
    report=$(mktemp "$REMIT_REPORTS/$runner-XXXXXX") || exit
    { printf '%s\0' "$PWD"; env -0; printf '%s\0' /bin/sh "$0" "$real" "$@"; } >"$report.again"
    unset REMIT_REPORTS
}
