# Stands first on PATH. The host puts `name`, `wrapper` and `own` above this line.
set -f
IFS=:
for folder in $PATH; do
    real=$folder/$name
    if [ "$folder" = "$own" ] || [ ! -f "$real" ] || [ ! -x "$real" ]; then continue; fi
    case $folder in */shims)
        # A version manager that has no such program looks on PATH in turn, and finds this script.
        [ "$REMIT_TRIED" != "$$:$real" ] || continue
        export REMIT_TRIED="$$:$real"
        ;;
    esac
    exec /bin/sh "$wrapper" "$real" "$@"
done
echo "$name: not found" >&2
exit 127
