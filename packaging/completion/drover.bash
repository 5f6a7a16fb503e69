# shellcheck shell=bash
# Bash completion for drover. It works with or without the bash-completion package.

_drover() {
    local current=${COMP_WORDS[COMP_CWORD]} word earlier=()
    COMPREPLY=()
    # Bash makes three words of --config=FILE.
    [[ $current == = ]] && current=
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || earlier+=("$word")
    done
    # Not `compgen -W`, which would expand whatever a name holds.
    while IFS='|' read -r word _; do
        if [[ $word == /* ]]; then
            compopt -o filenames 2>/dev/null
            mapfile -t COMPREPLY < <(compgen "-${word:1:1}" -- "$current")
        elif [[ $word == "$current"* ]]; then
            COMPREPLY+=("$(printf %q "$word")")
        fi
    done < <(command drover complete-word "$current" "${earlier[@]}" 2>/dev/null)
}

complete -F _drover drover
