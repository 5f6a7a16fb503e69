#include "jobs/history/helpers.hpp"

#include <csignal>
#include <iostream>

#include <sys/prctl.h>
#include <sys/stat.h>

#include "jobs/history/file.hpp"
#include "jobs/history/search.hpp"
#include "os/files.hpp"

namespace drover::jobs {
namespace {

constexpr int search_answer_descriptor = 3;

void add_to_batch(Batch& batch, std::string_view line) {
    switch (static_cast<LineKind>(line.at(0))) {
    case LineKind::attempt:
        return batch.attempts.push_back(value_in<Attempt>(line));
    case LineKind::slot:
        return batch.slots.push_back(value_in<StoredSlot>(line));
    case LineKind::event:
        return batch.events.push_back(value_in<StoredEvent>(line));
    case LineKind::removed_event:
        return batch.removed_events.push_back(value_in<Seconds>(line));
    case LineKind::commit:
    case LineKind::result:
        return;
    }
}

void send_result(const Batch& loaded, const CommitResult& result) {
    std::string lines;
    for (const StoredSlot& slot : loaded.slots)
        lines += line_of(LineKind::slot, slot);
    for (const StoredEvent& event : loaded.events)
        lines += line_of(LineKind::event, event);
    try {
        os::write_all(STDIN_FILENO, lines + line_of(LineKind::result, result), "answer the master");
    } catch (const std::system_error&) {
        // The master has gone. What it has sent is still to be written.
    }
}

} // namespace

void serialize(Archive& archive, SearchRequest& request) {
    archive.field("app", request.app);
    archive.field("options", request.options);
    archive.field("oldest", request.oldest);
}

void serve_history_writes(const std::string& path) {
    std::ios::sync_with_stdio(false);
    prctl(PR_SET_NAME, "drover-history");
    umask(S_IRWXG | S_IRWXO);
    // It ends when the master's end of the socket closes, and not before it has written what came on it.
    for (const int number : {SIGPIPE, SIGXFSZ, SIGTERM, SIGHUP, SIGINT})
        static_cast<void>(std::signal(number, SIG_IGN));
    HistoryFile file(path);
    Batch batch;
    // A last line without its end is one that the master did not live to finish.
    for (std::string line; std::getline(std::cin, line) && !std::cin.eof();) {
        add_to_batch(batch, line);
        if (static_cast<LineKind>(line.at(0)) != LineKind::commit)
            continue;
        Batch loaded;
        const CommitResult result = file.write(std::exchange(batch, {}), value_in<Commit>(line), loaded);
        send_result(loaded, result);
    }
}

void serve_history_search(const std::string& path) {
    const auto request = Archive::read<SearchRequest>(Json::parse(os::read_file(STDIN_FILENO, megabyte)));
    const Json found = search_history(path, request.app, Query::of(request.options), request.oldest);
    os::write_all(search_answer_descriptor, to_ascii(found), "answer the master");
}

} // namespace drover::jobs
