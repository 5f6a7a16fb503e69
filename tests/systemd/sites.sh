# shellcheck shell=bash
# Two copies of tests/app in the guest: shop under drover.service, and blog under drover@deploy.service.
# The functions act on the one that `use` named last.

use() {
    app=$1
    site=/srv/$app
    case $app in
    shop) unit=drover.service user=www-data file=/etc/drover/drover.yaml ;;
    blog) unit=drover@deploy.service user=deploy file=/etc/drover/deploy.yaml ;;
    esac
}

as_user() {
    setpriv --reuid "$user" --regid "$user" --init-groups --reset-env -- "$@"
}

await() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never true: $*" && exit 1; }
        sleep 0.5
    done
}

# `! COMMAND` would not end a script under `set -e`.
not() {
    ! "$@"
}

# exits STATUS COMMAND...
exits() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1))
}

# is EXPECTED COMMAND...
is() {
    [[ $("${@:2}") == "$1" ]]
}

property() {
    systemctl show --value --property "$1" "$unit"
}

# stopping_for SECONDS goes by systemd's own record of when the stop began.
stopping_for() {
    is deactivating property ActiveState || { echo "the stop ended before the job did" && exit 1; }
    (($(cut -d. -f1 /proc/uptime) - $(property ActiveExitTimestampMonotonic) / 1000000 > $1))
}

# status_has FILTER
status_has() {
    [[ $(as_user drover status --json 2>/dev/null | jq "$1") == true ]]
}

# logged PRIORITY PATTERN
logged() {
    journalctl --quiet --unit "$unit" --priority "$1..$1" --output cat --grep "$2" >/dev/null
}

# release NAME [CODE] points `current` at a new release whose boot runs CODE.
release() {
    local directory=$site/releases/$1
    mkdir -p "$directory"/{vendor,bootstrap/cache,storage/framework}
    cp -r /opt/app/. "$directory"
    echo "<?php require_once 'Illuminate/autoload.php';" >"$directory/vendor/autoload.php"
    echo "<?php ${2:-} return '$1';" >"$directory/app/release.php"
    printf '%s\n' "SHARED=$site" REDIS_PORT=6379 "REDIS_PREFIX=${app}_" RETRY_AFTER=45 >"$directory/.env"
    chown -R "$user:" "$site"
    ln -sfn "$directory" "$site/current"
}

# configure KEYS
configure() {
    echo "apps: {$app: {directory: $site/current, pools: {main: {timeout: 1h, $1}},
        programs: {keeper: {command: sleep 365d, restart_on_deploy: false}}}}" >"$file"
}

# Prints the pid of each process of the site's program, whether or not a master knows of it.
keepers() {
    pgrep -u "$user" -xf 'sleep 365d'
}

has_one_keeper() {
    status_has "[.apps[0].programs[0].processes[].pid] == [$(keepers | paste -sd,)]"
}

has_history_of_task() {
    [[ $(drover jobs --state ended --json | jq 'any(.jobs[]; .outcome == "done")') == true ]]
}

# One process dispatches all of a site's jobs, because a boot is slow under emulation.
create_site() {
    release one
    as_user mkfifo "$site/requests"
    as_user touch "$site/journal"
    systemd-run --quiet --uid "$user" --unit "$app-web" sh -c "exec php $site/current/artisan remote <>$site/requests"
}

# request JSON fails if the site's process has gone, where a plain write to the pipe would hang.
request() {
    timeout 60 tee "$site/requests" <<<"$1" >/dev/null
}

# dispatch ID [DEED ARGUMENT_AS_JSON]
dispatch() {
    request "{\"id\": \"$1\", \"do\": \"${2:-nothing}\", \"with\": ${3:-null}}"
}

# has EVENT ID
has() {
    grep -qF "\"event\":\"$1\",\"id\":\"$2\"" "$site/journal"
}

# fact EVENT ID FIELD prints a line for each time that it happened.
fact() {
    jq -r "select(.event == \"$1\" and .id == \"$2\") | .$3" "$site/journal"
}

run_job() {
    dispatch "$@"
    await has end "$1"
}

hold() {
    dispatch "$1" hold "\"$1\""
    await has start "$1"
}

# Lets a held job end. It must have run until now, once, and felt no signal.
finish() {
    not has end "$1"
    touch "$site/$1"
    await has end "$1"
    is 1 fact start "$1" attempt
    is false fact end "$1" result
}

# redis COMMAND SUFFIX [ARGUMENT...] acts on a key of the site's queue.
redis() {
    redis-cli "$1" "${app}_queues:default$2" "${@:3}"
}
