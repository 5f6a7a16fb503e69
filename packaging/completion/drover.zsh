#compdef drover

local word
local -a earlier offers
for word in "${(@Q)words[2,CURRENT-1]}"; do
    [[ $word == --*=* ]] && earlier+=("${word%%=*}" "${word#*=}") || earlier+=("$word")
done
compset -P 1 '--*=' && earlier+=(${IPREFIX%=})

offers=(${(f)"$(command drover complete-word "$PREFIX" "${earlier[@]}" 2>/dev/null)"})
case $offers[1] in
/files) _files ;;
/directories) _files -/ ;;
*)
    offers=(${${offers//:/\\:}/\|/:})
    _describe argument offers
    ;;
esac
