# shellcheck shell=bash
# What the end-to-end tests need beyond Redis. A test whose server or library cannot be had is skipped.

# find_php DIRECTORY puts a newer PHP there and on the PATH, if the host's is too old for $LARAVEL.
find_php() {
    [[ ${LARAVEL:-} == 13 ]] && php -r 'exit((int) (PHP_VERSION_ID >= 80300));' || return 0
    conda_install "$1" 'php>=8.3' || {
        echo "Laravel 13 needs PHP 8.3; install that, or micromamba" >&2
        return 1
    }
    PATH=$1/bin:$PATH
}

# cache_vendor DIRECTORY puts a `php` there and on the PATH that compiles $DROVER_TEST_VENDOR only once for all tests.
# Neither directory may lie in /tmp.
cache_vendor() {
    local build
    mkdir -m 755 "$1" "$1/bin" "$1/real"
    mkdir -m 700 "$1/cache"
    php -d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.file_cache="$1/cache" "$DROVER_TEST_VENDOR/autoload.php"
    # The cache mirrors each file's path, under a name for this build of PHP. With a file in place of /tmp, it cannot
    # take in the tests' own apps, which change.
    for build in "$1"/cache/*; do
        [[ -d $build ]] || return 0
        : >"$build/tmp"
    done
    ln -s "$(command -v php)" "$1/real/php"
    install -m 755 tests/e2e/support/php.sh "$1/bin/php"
    PATH=$1/bin:$PATH
}

# Call after find_laravel.
find_servers() {
    need openssl php-mysql php-pgsql php-curl mariadb-server-core postgresql beanstalkd
    if conda_install "$PWD/build/moto" moto && composer_require build/aws 'aws/aws-sdk-php=^3'; then
        export DROVER_TEST_MOTO=$PWD/build/moto/bin/moto_server DROVER_TEST_AWS=$PWD/build/aws/vendor/autoload.php
    fi
    # From Laravel 11 the driver needs Pheanstalk 5, and Debian has 4.
    if [[ -n ${DROVER_TEST_PHEANSTALK:-} ]]; then
        return
    elif ! grep -qs TubeName "$DROVER_TEST_VENDOR/laravel/framework/src/Illuminate/Queue/BeanstalkdQueue.php"; then
        need php-pda-pheanstalk
        export DROVER_TEST_PHEANSTALK=/usr/share/php/Pheanstalk/autoload.php
    elif composer_require build/pheanstalk 'pda/pheanstalk=^5' 2>/dev/null; then
        export DROVER_TEST_PHEANSTALK=$PWD/build/pheanstalk/vendor/autoload.php
    fi
}

find_dashboard_tools() {
    # Ubuntu has these browsers only as snaps.
    ! grep -qsx ID=debian /etc/os-release || need chromium firefox-esr
    need fonts-dejavu-core iproute2 nginx-light openssl prometheus tmux
    if [[ -x /usr/bin/chromium ]] && node_install; then
        export DROVER_TEST_NODE=$PWD/build/node
    fi
}
