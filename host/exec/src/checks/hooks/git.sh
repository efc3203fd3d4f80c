. "${0%/*}/wrapper.sh"
# Writing the index of a large copy is slow, so it is put off until git is first run.
[ -e "$REMIT_GIT_DIR/index" ] || "$real" --git-dir "$REMIT_GIT_DIR" read-tree HEAD
exec "$real" "$@"
