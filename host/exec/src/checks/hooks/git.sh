. "${0%/*}/wrapper.sh"
# A large copy gets its index only once it is needed.
[ -e "$REMIT_GIT_DIR/index" ] || "$real" --git-dir "$REMIT_GIT_DIR" read-tree HEAD
exec "$real" "$@"
