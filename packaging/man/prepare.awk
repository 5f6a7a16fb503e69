# Prints a man page's frame, with the Markdown files in $PAGES, one on each line, in place of @PAGES@.

# A link is of no use in a terminal, so its text stays, with the name of the page that it led to.
function unlink(text,    link, label, target) {
    while (match(text, /\[[^][]+\]\([^()]+\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 2)
        label = substr(link, 1, index(link, "](") - 1)
        target = substr(link, length(label) + 3)
        sub(/#.*/, "", target)
        if (target ~ /^[a-z-]+\.md$/)
            label = label " (see *" target "*)"
        text = substr(text, 1, RSTART - 1) label substr(text, RSTART + RLENGTH)
    }
    return text
}

function split_row(row, cells,    count, i) {
    gsub(/\\\|/, "\001", row)
    count = split(substr(row, 2, length(row) - 2), cells, "|")
    for (i = 1; i <= count; i++) {
        gsub(/\001/, "|", cells[i])
        gsub(/^ +| +$/, "", cells[i])
    }
    return count
}

# The tables are too wide for 80 columns, so each row becomes a term and its description.
function describe(row,    cells, count, i, text) {
    count = split_row(row, cells)
    text = cells[main]
    for (i = 2; i <= count; i++) {
        if (i != main && cells[i] != "")
            text = text (text == "" ? "" : "  \n  ") "*" heads[i] ":* " cells[i]
    }
    printf "%s\n: %s\n\n", cells[1], text
}

function convert(line,    count, i) {
    if (line ~ /^```/)
        fenced = !fenced
    if (fenced || line ~ /^```/) {
        print line
    } else if (line !~ /^\|/) {
        rows = 0
        if (line ~ /^## /)
            print toupper(substr(line, 2))
        else if (line ~ /^###/)
            print substr(line, 2)
        else if (line !~ /^# /)
            print unlink(line)
        else if (page > 1) # the frame has a heading for the first
            print "\n" toupper(line)
    } else if (++rows == 1) {
        count = split_row(line, heads)
        main = heads[2] == "Default" ? count : 2
        if (heads[1] != "" && heads[1] != "Key" && heads[1] != "Command")
            printf "*%s* / *%s*\n\n", heads[1], heads[main]
    } else if (rows > 2) {
        describe(unlink(line))
    }
}

$0 == "@PAGES@" {
    last = split(ENVIRON["PAGES"], pages, "\n")
    for (page = 1; page <= last; page++) {
        while ((status = (getline line < pages[page])) > 0)
            convert(line)
        if (status < 0)
            exit 1
    }
    next
}

{
    gsub(/@DATA@/, data)
    print
}
