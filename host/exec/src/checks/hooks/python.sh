. "${0%/*}/wrapper.sh"
# A command that sets PYTHONPATH for itself would lose the hooks.
case :$PYTHONPATH: in *":$hooks/python:"*) ;; *) export PYTHONPATH="$hooks/python${PYTHONPATH:+:$PYTHONPATH}" ;; esac
exec "$real" "$@"
