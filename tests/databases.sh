#!/usr/bin/env bash
# Runs the tests that use a database against PostgreSQL and MySQL, on this machine's
# loopback. Usage: databases.sh FOLDER_OF_SERVER_PROGRAMS [pytest's arguments]
set -euo pipefail
bin=$(realpath "$1")
shift
cd "$(dirname "$0")/.."

data=$(mktemp -d)
free_port() {
    .venv/bin/python -c 'import socket
with socket.create_server(("127.0.0.1", 0)) as s: print(s.getsockname()[1])'
}
# Neither server runs as root.
as_user=()
if [ "$(id -u)" = 0 ]; then
    chown nobody "$data"
    as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
servers=()
trap 'kill -INT "${servers[0]}"; kill "${servers[1]}"; wait; rm -rf "$data"' EXIT

postgres_port=$(free_port)
"${as_user[@]}" "$bin/initdb" -D "$data/postgres" -U ax -A trust -E UTF8 >/dev/null
"${as_user[@]}" "$bin/postgres" -D "$data/postgres" -h 127.0.0.1 -p "$postgres_port" \
    -k "$data" -F >"$data/postgres.log" 2>&1 &
servers+=($!)

mysql_port=$(free_port)
mysql=(--no-defaults --datadir="$data/mysql" --log-error="$data/mysql.log")
"${as_user[@]}" "$bin/mysqld" "${mysql[@]}" --initialize-insecure
"${as_user[@]}" "$bin/mysqld" "${mysql[@]}" --bind-address=127.0.0.1 --port="$mysql_port" \
    --socket="$data/mysql.sock" --mysqlx=OFF --skip-log-bin \
    --innodb-flush-log-at-trx-commit=0 &
servers+=($!)
# In a wider character set, a row of Ax's parameters is longer than MySQL allows.
for _ in $(seq 60); do
    "$bin/mysql" --no-defaults -S "$data/mysql.sock" -u root -e \
        "CREATE DATABASE tests CHARACTER SET latin1" 2>/dev/null && break
    sleep 1
done

status=0
for url in "postgresql+psycopg2://ax@127.0.0.1:$postgres_port/postgres" \
    "mysql+pymysql://root@127.0.0.1:$mysql_port/tests"; do
    echo "${url%%+*}"
    TEST_DATABASE_URL=$url .venv/bin/pytest --quiet -m database "$@" || status=1
done
exit $status
