#!/bin/sh
# Runs one scheduled command, and appends its status and the end of its output to the run's report file.
# Usage: task.sh REPORT NUMBER COMMAND [FILE]
# FILE is where the command sends its output. Without one, Laravel would discard the output.
report=$1
number=$2

# The file is gone if the command has left a process that outlasts the run.
add_report() {
    [ ! -f "$report" ] || printf '{"type":"%s","number":%s,%s}\n' "$1" "$number" "$2" >>"$report"
}

# It is short enough for one write, which keeps the line whole. The app's PATH may lack these programs.
add_output() {
    add_report output "\"hex\":\"$(command -p tail -c 1500 | command -p od -An -v -tx1 | command -p tr -d ' \n')\""
}

# Nothing waits for this reader, since a process that the command leaves behind may keep its input open.
start_reader() {
    exec 4<&0
    (
        exec <&4 >/dev/null 2>&1 3>&- 4<&-
        add_output
    ) &
}

# The status goes to descriptor 3, because a pipeline gives only its last command's.
run_command() {
    /bin/sh -c "$1 >&4 2>&1 4>&-" 4>&1 2>&1 3>&-
    echo $? >&3
}

end_of_file() {
    if [ ! -w "$1" ]; then
        echo "cannot write to $1"
    elif [ -f "$1" ]; then
        command -p tail -c 1500 <"$1"
    fi
}

if [ $# -gt 3 ]; then
    /bin/sh -c "$3"
    status=$?
    [ "$status" = 0 ] || end_of_file "$4" | add_output
else
    status=$({ run_command "$3" | start_reader; } 3>&1)
fi
status=${status:-137}
add_report exited "\"code\":$status,\"unix_time\":$(command -p date +%s)"
exit "$status"
