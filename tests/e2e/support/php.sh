#!/bin/sh
# Stands in for `php`, since most of a boot goes on compiling Laravel. Templates, the master's helpers and the app's
# `remote` command load it from a file cache; see cache_vendor in scripts/servers.sh. All else gets PHP as it is:
# workers that start the plain way, other users' processes, and an app whose `php` key has settings of its own.
php=${0%/*}/../real/php
cache=${0%/*}/../cache
[ -O "$cache" ] || exec "$php" "$@"

case $* in
"artisan remote")
    set -- -d opcache.file_cache= -d opcache.file_cache_only=0 "$@"
    only=1
    ;;
"-d ignore_user_abort="*" probe drover: "* | "-d ignore_user_abort="*" store drover: "*) only=1 ;;
"-d opcache.enable_cli="*" template drover: "*) only=0 ;;
*) exec "$php" "$@" ;;
esac

# The master turns the file cache off, and the last setting wins.
for word; do
    shift
    case $word in
    opcache.file_cache=) word=$word$cache ;;
    opcache.file_cache_only=0) word=opcache.file_cache_only=$only ;;
    esac
    set -- "$@" "$word"
done
exec "$php" -d opcache.enable_cli=1 -d opcache.file_cache_consistency_checks=0 "$@"
