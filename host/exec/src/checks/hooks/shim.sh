# Comes first on PATH, finds the real program, and starts it through its wrapper.
# The host defines `name`, `wrapper` and `own` (this script's folder) above these lines.
set -f
IFS=:
for folder in $PATH; do
    real=$folder/$name
    if [ "$folder" = "$own" ] || [ ! -f "$real" ] || [ ! -x "$real" ]; then continue; fi
    case $folder in */shims)
        # A version manager that lacks the program searches PATH and finds this script, so it is tried only once.
        [ "$REMIT_TRIED" != "$$:$real" ] || continue
        export REMIT_TRIED="$$:$real"
        ;;
    esac
    exec /bin/sh "$wrapper" "$real" "$@"
done
echo "$name: not found" >&2
exit 127
