# Prints a line of what zsh offers at the end of each LINE. Usage: zsh -f complete.zsh COMPLETION_FILE LINE...
work=$(mktemp -d)
cp $1 $work/_drover
shift

# Completion needs the line editor. As that starts, every match is put into the line, and the line is accepted.
cat >$work/session <<'SESSION'
work=$1
fpath=($work $fpath)
autoload compinit && compinit -u -D
insert-all() { compstate[vared]=; _main_complete; compstate[insert]=all; compstate[list]= }
zle -C insert-all complete-word insert-all
zle-line-init() { zle insert-all; zle accept-line }
zle -N zle-line-init
for line in "${@[2,-1]}"; do
    edited=$line
    vared edited
    print -r -- ${edited#${line% *} } >>$work/offers
done
SESSION
zmodload zsh/zpty
TERM=xterm zpty session zsh -f -i $work/session $work "${(@q)@}"
zpty -r session >/dev/null
cat $work/offers
# Not in an EXIT trap, which zpty's child would also run.
rm -r $work
