# shellcheck shell=bash
# Runs doctest cases, each in its own process, and adds one line for each to the file $results.

# is_expected_skip LABEL LINES. Any skip is, unless $DROVER_TEST_EXPECTED_SKIPS names a file that lists them.
is_expected_skip() {
    [[ -z ${DROVER_TEST_EXPECTED_SKIPS:-} ]] || ! grep -qvxFf "$DROVER_TEST_EXPECTED_SKIPS" <<<"${2//SKIPPED:/$1:}"
}

# record VERDICT SECONDS NAME [OUTPUT] counts one test and prints it. A failure is also kept for recall_failures.
record() {
    local report
    printf -v report '%-7s %3ds  %s\n%s' "$1" "$2" "$3" "${4:+$4$'\n'}"
    echo "$1" >>"${results:?}"
    printf '%s' "$report"
    [[ $1 != failed ]] || printf '%s' "$report" | head -n 25 | cut -c -300 >>"$results.failures"
}

# Repeats the start of each failure, for a reader who sees only the end of a long run.
recall_failures() {
    [[ -s ${results:?}.failures ]] || return 0
    say "What failed"
    cat "$results.failures"
}

# run_case LABEL BINARY NUMBER NAME FILES
run_case() {
    local output verdict=passed began=$SECONDS
    output=$(timeout -k 5 "${DROVER_TEST_TIMEOUT:-300}" "$2" --order-by=file --source-file="$5" --first="$3" --last="$3" --no-colors --no-intro 2>&1) || verdict=failed
    if [[ $verdict == passed && $output == *SKIPPED:* ]]; then
        verdict=skipped
        output=$(grep SKIPPED: <<<"$output")
        if ! is_expected_skip "$1" "$output"; then
            verdict=failed
            output+=$'\n'"This run does not expect that skip; see $DROVER_TEST_EXPECTED_SKIPS"
        fi
    elif [[ $verdict == passed ]]; then
        output=$(grep FIGURES: <<<"$output" || true)
    fi
    record "$verdict" $((SECONDS - began)) "$1: $4" "$output"
}

# run_cases LABEL BINARY PATTERN FILES runs the cases that match. Most of their time is waiting, so several run at once.
run_cases() {
    local name number=0 matched=0 names
    names=$("$2" --order-by=file --source-file="$4" --list-test-cases --no-colors | grep -v -e '^\[doctest\]' -e '^====')
    while read -r name; do
        number=$((number + 1))
        [[ -n $name && $name =~ $3 ]] || continue
        matched=$((matched + 1))
        while (($(jobs -pr | wc -l) >= ${DROVER_TEST_PARALLEL:-$(($(nproc) * 2))})); do
            wait -n || true
        done
        run_case "$1" "$2" "$number" "$name" "$4" </dev/null &
    done <<<"$names"
    wait
    ((matched > 0)) || [[ -z ${DROVER_TEST_EXPECTED_SKIPS:-} ]] || check "$1: no test matches" false
}

# check LABEL COMMAND... counts any other command as one test.
check() {
    local verdict=passed began=$SECONDS
    "${@:2}" || verdict=failed
    record "$verdict" $((SECONDS - began)) "$1"
}

# step COMMAND... runs a script that counts its own tests. One that stops early, as on a compiler error, is counted here.
step() {
    "$@" || grep -q failed "${results:?}" || record failed 0 "$*"
}

# Prints the totals, and fails unless something passed and nothing failed.
tally() {
    local passed failed skipped
    passed=$(grep -c passed "${results:?}" || true)
    failed=$(grep -c failed "$results" || true)
    skipped=$(grep -c skipped "$results" || true)
    echo "$passed passed, $failed failed, $skipped skipped"
    ((passed > 0 && failed == 0))
}
