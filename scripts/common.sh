# shellcheck shell=bash disable=SC2034
# Set-up that the scripts share. Source it from the project's root.

source_packages=(meson ninja-build pkg-config libuv1-dev libyaml-cpp-dev libhiredis-dev libfmt-dev libcli11-dev
    nlohmann-json3-dev libsqlite3-dev libssl-dev libutf8proc-dev libmicrohttpd-dev libjs-chart.js node-mithril)
build_packages=(g++ "${source_packages[@]}" doctest-dev lowdown)
app_packages=(redis-server php-cli php-redis php-sqlite3 php-mbstring php-xml unzip procps curl)
# In a large part, each source's private names are visible to all later ones. The release build still has this warning.
one_file_flags=-Wno-shadow

say() {
    printf '\n== %s\n' "$*"
}

# with_dots COMMAND... shows the command's progress as dots, and its output only if it fails.
with_dots() {
    local line lines=()
    while IFS= read -r line; do
        lines+=("$line")
        ((${#lines[@]} % 10 != 1)) || printf .
    done < <("$@" 2>&1)
    echo
    wait "$!" || { printf '%s\n' "${lines[@]}" | tail -n 40 >&2 && return 1; }
}

# Installs those of the Debian packages that are missing.
need() {
    local package missing=() sudo=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is neither Debian nor Ubuntu; make sure that you have the equivalents of: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || sudo=(sudo)
    say "Installing ${missing[*]}"
    with_dots "${sudo[@]}" scripts/install-packages "${missing[@]}"
}

# build NAME TARGETS [MESON OPTION...] builds into build/NAME. If $QUICK lists NAME, a new one is not optimised. If
# $ONE_FILE does, each target is compiled as one file, which halves the work of a build but makes every rebuild a full one.
build() {
    local directory=build/$1 targets quick=()
    [[ ${QUICK:-} != *$1* ]] || quick=(-Doptimization=0)
    [[ ${ONE_FILE:-} != *$1* ]] || quick+=(-Dunity_size=1000)
    read -ra targets <<<"$2"
    shift 2
    [[ -f $directory/build.ninja ]] || meson setup "$directory" -Dtests=true -Dwerror="${WERROR:-false}" "${quick[@]}" "$@" >/dev/null
    NINJA_STATUS='[%f/%t, %es] ' ninja -C "$directory" "${targets[@]}"
}

# build_for PART TARGET... sets $built to the build's directory.
build_for() {
    local name=release options=()
    if [[ ${SANITIZE:-} == *$1* ]]; then
        name=sanitize
        # To relocate the sanitizers' tables would take almost half of each start, and tests start thousands.
        options=(-Dbuildtype=plain "-Db_sanitize=address,undefined" -Dcpp_link_args=-no-pie -Db_lundef=false
            "-Dcpp_args=-fno-sanitize-recover=all $one_file_flags")
        # Clang builds this in half of GCC's time.
        need clang libclang-rt-dev
        local -x CXX=clang++
    fi
    build "$name" "${*:2}" "${options[@]}"
    built=build/$name
}

build_fuzzers() {
    need clang libclang-rt-dev
    CXX=clang++ build fuzz fuzzers -Dfuzzers=true -Dbuildtype=plain "-Dcpp_args=$one_file_flags"
}

# Builds the last release from this repository's history into $released_directory, or fails if that is not there.
build_released() {
    local commit
    commit=$(<tests/released/commit)
    released_directory=build/released-$commit
    [[ -x $released_directory/build/src/drover ]] && return
    git cat-file -e "$commit" || return
    say "Building the last release, $commit"
    rm -rf "$released_directory"
    mkdir -p "$released_directory"
    # Clang builds this in half of GCC's time.
    ! command -v clang++ >/dev/null || local -x CXX=clang++
    git archive "$commit" | tar -x -C "$released_directory" &&
        meson setup "$released_directory/build" "$released_directory" \
            -Dman=disabled -Dunity=on -Dunity_size=1000 -Doptimization=0 >/dev/null &&
        ninja -C "$released_directory/build" src/drover
}

# composer_install MANIFEST DIRECTORY leaves DIRECTORY/vendor, or fails.
composer_install() {
    cmp -s "$1" "$2/composer.json" && [[ -f $2/vendor/autoload.php ]] && return
    command -v composer >/dev/null || need composer
    rm -rf "$2"
    mkdir -p "$2"
    cp "$1" "$2/composer.json"
    # Through the PHP on the PATH, which Composer's own first line would pass over.
    COMPOSER_ALLOW_SUPERUSER=1 php "$(command -v composer)" install --working-dir="$2" --no-interaction --no-progress --quiet || {
        rm -rf "$2"
        return 1
    }
}

# composer_require DIRECTORY PACKAGE=VERSIONS... is composer_install without a manifest.
composer_require() {
    local packages
    packages=$(printf '"%s", ' "${@:2}")
    packages=${packages//=/\": \"}
    mkdir -p build
    # Old versions of Laravel have advisories, for which a new Composer would refuse them.
    echo "{\"require\": {${packages%, }}, \"config\": {\"optimize-autoloader\": true, \"audit\": {\"block-insecure\": false}}}" >"$1.json"
    composer_install "$1.json" "$1"
}

# Leaves ESLint, TypeScript and Playwright in build/node, or fails. Only tests and lint need them.
node_install() {
    cmp -s tests/browser/package.json build/node/package.json && [[ -d build/node/node_modules ]] && return
    command -v npm >/dev/null || need nodejs npm
    mkdir -p build/node
    cp tests/browser/package.json build/node
    npm install --prefix build/node --no-audit --no-fund --silent
}

# conda_install DIRECTORY PACKAGE takes a program from conda-forge, or fails if there is no micromamba.
conda_install() {
    [[ -d $1/bin ]] || { command -v micromamba >/dev/null && micromamba create -q -y -p "$1" -c conda-forge "$2" >/dev/null; }
}

# Sets DROVER_TEST_VENDOR to a vendor directory for tests/app. LARAVEL is a major version, or debian to skip Composer;
# with a version, HORIZON=1 installs that too.
find_laravel() {
    local source=Composer
    DROVER_TEST_VENDOR=$PWD/build/laravel/vendor
    if [[ ${LARAVEL:-} =~ ^[0-9]+$ ]]; then
        DROVER_TEST_VENDOR=$PWD/build/laravel-$LARAVEL${HORIZON:+-horizon}/vendor
        composer_require "${DROVER_TEST_VENDOR%/*}" "laravel/framework=^$LARAVEL.0" 'predis/predis=*' ${HORIZON:+'laravel/horizon=*'}
        source+=${HORIZON:+, with Horizon}
    elif [[ ${LARAVEL:-} == debian ]] || ! composer_install tests/app/composer.json build/laravel; then
        if [[ ${LARAVEL:-} != debian && -n ${DROVER_TEST_EXPECTED_SKIPS:-} ]]; then
            echo "Composer cannot install Laravel, and this run may not fall back on Debian's" >&2
            return 1
        fi
        need php-laravel-framework
        source="the php-laravel-framework package"
        DROVER_TEST_VENDOR=$PWD/build/laravel-debian/vendor
        mkdir -p "$DROVER_TEST_VENDOR"
        echo "<?php require_once 'Illuminate/autoload.php';" >"$DROVER_TEST_VENDOR/autoload.php"
    fi
    export DROVER_TEST_VENDOR
    # shellcheck disable=SC2016 # these are PHP's variables
    php -r 'require $argv[1]; printf("Using Laravel %s from %s, on PHP %s\n", Illuminate\Foundation\Application::VERSION, $argv[2], PHP_VERSION);' \
        "$DROVER_TEST_VENDOR/autoload.php" "$source"
}

project_version() {
    sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build
}

# Outside a Git checkout, this is the present time.
commit_time() {
    { [[ -e .git ]] && git log -1 --format=%ct; } || date +%s
}

# debian_changelog VERSION prints the one entry that Debian's tools need.
debian_changelog() {
    printf 'drover (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' "$1" \
        "$(sed -n 's/^Maintainer: //p' packaging/debian/control)" "$(date -u -R -d "@$(commit_time)")"
}
