# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the sourcing script sets $project, and reads $architectures
# Debian's packages for either architecture of a release, without a change to the host's own apt or dpkg.

architectures=(x86_64 aarch64)
declare -A debian_name=([x86_64]=amd64 [aarch64]=arm64)

# choose_architectures [ARCHITECTURE...] narrows $architectures to those, or fails.
choose_architectures() {
    local name
    for name in "$@"; do
        [[ -n $name && -n ${debian_name[$name]:-} ]] || { echo "There is no architecture $name; name x86_64 or aarch64" >&2 && return 2; }
    done
    (($# == 0)) || architectures=("$@")
    # Ubuntu keeps each architecture on another mirror.
    grep -qx ID=debian /etc/os-release || { echo "This needs Debian 12 or later; a container will do" >&2 && return 1; }
}

# private_apt ARCHITECTURE ARGUMENT... runs an apt-get for which nothing is installed.
private_apt() {
    local state=$project/build/apt/$1 name=${debian_name[$1]}
    apt-get -qq -o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" \
        -o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=- -o "APT::Sandbox::User=$(id -un)" \
        -o Debug::NoLocking=true -o "APT::Architecture=$name" -o "APT::Architectures=$name" "${@:2}"
}

# prepare_apt ARCHITECTURE gives it the host's own Debian mirrors.
prepare_apt() {
    local state=$project/build/apt/$1 type
    rm -rf "$state/archives"
    mkdir -p "$state"/{lists,archives}/partial
    : >"$state/status"
    for type in deb deb-src; do
        apt-get indextargets --format "$type \$(REPO_URI) \$(RELEASE) main" 'Created-By: Packages' 'Origin: Debian'
    done | sort -u >"$state/sources.list"
    [[ -s $state/sources.list ]] || { echo "apt lists no Debian mirror; run apt-get update" >&2 && return 1; }
    private_apt "$1" update
}
