#!/bin/sh
# Sets up a fresh Gitea in FOLDER, and serves it at http://127.0.0.1:PORT.
# Its administrator is `admin`, with the password `remit-test-password`.
# The script's process becomes the server, so killing that one process stops it.
set -eu

if [ $# -ne 3 ]; then
    echo "usage: $0 GITEA_BINARY FOLDER PORT" >&2
    exit 2
fi
gitea=$(realpath "$1")
folder=$(realpath -m "$2")
port=$3

if [ -e "$folder/app.ini" ]; then
    echo "$folder already holds a Gitea; name a new folder" >&2
    exit 2
fi
mkdir -p "$folder"
cd "$folder"

cat > app.ini <<INI
RUN_MODE = prod
WORK_PATH = $folder

[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = http://127.0.0.1:$port/
DISABLE_SSH = true
OFFLINE_MODE = true

[database]
DB_TYPE = sqlite3
PATH = $folder/gitea.db
SQLITE_JOURNAL_MODE = WAL
; In milliseconds. On a busy machine, one of its own writers can hold the lock for longer than the default.
SQLITE_TIMEOUT = 60000

[security]
INSTALL_LOCK = true
; Two rounds, since each request with a password hashes it.
PASSWORD_HASH_ALGO = pbkdf2\$2\$50

[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60

[queue]
TYPE = channel

[indexer]
ISSUE_INDEXER_TYPE = db
REPO_INDEXER_ENABLED = false

[oauth2]
; This saves making an RSA key.
ENABLED = false

[actions]
ENABLED = false

[packages]
ENABLED = false

[mirror]
ENABLED = false

[cron]
ENABLED = false

[cron.update_checker]
ENABLED = false

[i18n]
LANGS = en-US
NAMES = English

[log]
LEVEL = Warn
logger.router.MODE =
INI

# Gitea refuses to run as root, so root runs it as `nobody`.
as_user=
if [ "$(id -u)" -eq 0 ]; then
    as_user="setpriv --reuid=$(id -u nobody) --regid=$(id -g nobody) --clear-groups"
    chown -R nobody "$folder"
    if ! $as_user test -w "$folder"; then
        echo "the user nobody can't reach $folder; name a folder whose parents everyone may enter" >&2
        exit 2
    fi
    if ! $as_user test -x "$gitea"; then
        cp "$gitea" "$folder/gitea"
        chmod 755 "$folder/gitea"
        gitea=$folder/gitea
    fi
fi

# Gitea and the git that it runs must not read or write the caller's own settings.
export HOME="$folder" GITEA_WORK_DIR="$folder"
$as_user "$gitea" --config "$folder/app.ini" migrate
$as_user "$gitea" --config "$folder/app.ini" admin user create --admin --username admin \
    --password remit-test-password --email admin@example.com --must-change-password=false
exec $as_user "$gitea" --config "$folder/app.ini" web
