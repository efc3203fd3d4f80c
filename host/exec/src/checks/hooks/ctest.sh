. "${0%/*}/wrapper.sh"
runner=ctest
[ -n "$REMIT_REPORTS" ] || exec "$real" "$@"
for word; do
    case $word in -N | --show-only* | --build-and-test | -S | --version | --help*) exec "$real" "$@" ;; esac
done
claim "$@"

has_report=
for word; do
    shift
    case $word in
    --stop-on-failure) continue ;;
    --output-junit) has_report=1 ;;
    esac
    set -- "$@" "$word"
done
if [ -z "$has_report" ] && "$real" --help | grep -q -- --output-junit; then set -- "$@" --output-junit "$report.xml"; fi
[ ! -f "$hooks/only-ctest" ] || set -- "$@" -R "$(cat "$hooks/only-ctest")"
exec "$real" "$@"
