. "${0%/*}/wrapper.sh"
runner=go
if [ -z "$REMIT_REPORTS" ] || { [ "$1" != test ] && [ "$1 $3" != "-C test" ]; }; then exec "$real" "$@"; fi
for word; do
    case $word in -c | -h | -list | -list=*) exec "$real" "$@" ;; esac
done
claim "$@"

# Without a count, Go would reuse a cached pass instead of running the test.
count=-count=1 wants_json= added= only=
[ ! -f "$hooks/only-go" ] || only=-run=$(cat "$hooks/only-go")
for word; do
    shift
    case $word in
    -failfast | -failfast=*) continue ;;
    -json) wants_json=1 && continue ;;
    -count | -count=*) count= ;;
    -args) added=1 && set -- "$@" -json ${count:+"$count"} ${only:+"$only"} ;;
    esac
    set -- "$@" "$word"
done
[ -n "$added" ] || set -- "$@" -json ${count:+"$count"} ${only:+"$only"}

# Prints the events as `go test -v` would have.
as_text() {
    [ -z "$wants_json" ] || exec cat
    awk '!/^\{"/ { print; fflush(); next }
        match($0, /"Output":"([^"\\]|\\.)*"/) {
            text = substr($0, RSTART + 10, RLENGTH - 11)
            gsub(/\\\\/, "\001", text); gsub(/\\n/, "\n", text); gsub(/\\t/, "\t", text); gsub(/\\"/, "\"", text)
            gsub(/\\u003c/, "<", text); gsub(/\\u003e/, ">", text); gsub(/\\u0026/, "\\&", text); gsub(/\001/, "\\", text)
            printf "%s", text; fflush()
        }'
}
{ "$real" "$@"; echo $? >"$report.status"; } | tee "$report.jsonl" | as_text
exit "$(cat "$report.status")"
