# shellcheck shell=bash
# What bash and zsh share. Commands and options are read from `drover --help`, so they are always the installed ones.

# _drover_help [COMMAND...] prints KIND|NAME|VALUE|DESCRIPTION for each subcommand, option and positional.
_drover_help() {
    command drover "$@" --help 2>/dev/null | awk -v OFS='|' '
        /^[^ ]/ { kind = tolower($0); next }
        !NF || /^                    / { next }
        {
            sub(/^ +/, ""); sub(/, +--/, ",--")
            text = match($0, /  +/) ? substr($0, RSTART + RLENGTH) : ""
            if (text != "") $0 = substr($0, 1, RSTART - 1)
            value = $2 ~ /^([A-Z][A-Z]|[A-Z]$|\.\.\.)/ ? $2 : ""
            count = split($1, names, ",")
            for (i = 1; i <= count; i++) print kind, names[i], value, text
        }'
}

# _drover_values KIND HELP [OPTION...] offers what a value's name and help call for. The options lead to the master.
_drover_values() {
    case $1 in
    FILE* | PATH* | BINARY*) echo /files ;;
    DIR*) echo /directories ;;
    APP* | POOL* | PROGRAM* | TARGET*)
        timeout 2 drover "${@:3}" status 2>/dev/null | awk -v wanted="$1 $2 " '
            function offer(kind, name) { if (toupper(wanted) ~ kind && !seen[name]++) print name }
            function label() { return substr($1, 1, length($1) - 1) }
            !NF { programs = 0 }
            programs { offer("PROGRAM", app $1) }
            /^    PROGRAM +STATE/ { programs = 1 }
            /^[^ ]+: .*, generation / { app = label() "/"; offer("APP[^/]", label()) }
            /^  [^ ]+: .*, balance / { offer("POOL", label()) }'
        ;;
    esac
}

# _drover_offers CURRENT [EARLIER WORD...] prints a line of WORD or WORD|DESCRIPTION for each offer, or else /files or
# /directories, which no name can be.
_drover_offers() {
    local current=$1 word option='' value='' operands=0 shared own kind name text
    local -a chosen=() master=()
    own=$(_drover_help)
    shared=$(grep -E '^options:\|(-c|--config|--socket)\|' <<<"$own")
    for word in "${@:2}"; do
        if [[ -n $value ]]; then
            [[ $shared == *"|$option|"* ]] && master+=("$option" "${word/#\~/$HOME}")
            value=
        elif [[ $word == -* ]]; then
            option=$word
            value=$(word=$word awk -F'|' '$2 == ENVIRON["word"] { print $3; exit }' <<<"$own")
        elif [[ $own == *"subcommands:|$word|"* ]]; then
            chosen+=("$word")
            own=$(_drover_help "${chosen[@]}")$'\n'$shared
        else
            operands=$((operands + 1))
        fi
    done

    if [[ $value == PROGRAM ]]; then
        echo /files # an option's program is an executable, not one of the master's
    elif [[ -n $value ]]; then
        _drover_values "$value" '' "${master[@]}"
    else
        while IFS='|' read -r kind name value text; do
            if [[ $current == -* ]]; then
                [[ $name == -* ]] && printf '%s|%s\n' "$name" "$text"
            elif [[ $kind == subcommands: ]]; then
                printf '%s|%s\n' "$name" "$text"
            elif [[ $kind == positionals: ]]; then
                [[ $operands == 0 || ($operands -gt 0 && $value == ...) ]] && _drover_values "$name" "$text" "${master[@]}"
                operands=$((operands - 1))
            fi
        done <<<"$own"
    fi
    return 0
}
