#!/bin/sh
# Serves the PostgreSQL database postgresql://remit@127.0.0.1:PORT/remit from FOLDER, and sets it up first if it is new.
# The user `remit` owns the database and is no superuser. Its password is $PGPASSWORD. Further arguments go to the server.
# The script's process becomes the server, so signalling that one process stops it.
set -eu

if [ $# -lt 3 ] || [ -z "${PGPASSWORD-}" ]; then
    echo "usage: PGPASSWORD=... $0 BIN_FOLDER FOLDER PORT [ARGUMENT...]" >&2
    exit 2
fi
bin=$(realpath "$1")
folder=$(realpath -m "$2")
port=$3
shift 3

# PostgreSQL refuses to run as root. In a user namespace, root passes for another user and keeps its own files.
as_user=
[ "$(id -u)" -ne 0 ] || as_user="unshare --user --map-user=nobody --map-group=$(id -g nobody)"

if [ ! -e "$folder/PG_VERSION" ]; then
    $as_user "$bin/initdb" --no-sync --username admin --auth scram-sha-256 --pwfile /dev/stdin --locale C --encoding UTF8 \
        "$folder" > /dev/null <<END
$PGPASSWORD
END
    $as_user "$bin/postgres" --single -D "$folder" postgres > /dev/null <<END
CREATE USER remit PASSWORD '$PGPASSWORD'
CREATE DATABASE remit OWNER remit
END
fi
exec $as_user "$bin/postgres" -D "$folder" -h 127.0.0.1 -p "$port" -k '' "$@"
