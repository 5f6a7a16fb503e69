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
    need chromium fonts-dejavu-core prometheus tmux
    if [[ -x /usr/bin/chromium ]] && node_install; then
        export DROVER_TEST_NODE=$PWD/build/node
    fi
}
