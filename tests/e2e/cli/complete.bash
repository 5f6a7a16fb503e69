# shellcheck shell=bash
# Prints a line of what bash offers at the end of each LINE. Usage: bash complete.bash COMPLETION_FILE LINE...
# shellcheck source=packaging/completion/drover.bash
source "$1"
completer=$(complete -p drover | cut -d' ' -f3)
for line in "${@:2}"; do
    read -ra COMP_WORDS <<<"${line//=/ = }"
    [[ $line == *' ' ]] && COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    "$completer"
    echo "${COMPREPLY[*]}"
done
