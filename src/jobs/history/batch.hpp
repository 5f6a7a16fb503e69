#pragma once

// What passes between the master and the history's writer, which are the same binary. Each line is a letter
// and JSON. The master sends a batch's contents and then its `commit`. The writer sends what a commit has
// asked it to load, and then its `result`.

#include "base/archive.hpp"
#include "config/model.hpp"
#include "jobs/history/format.hpp"

namespace drover::jobs {

enum class LineKind : char {
    attempt = 'a',
    slot = 's',
    event = 'e',
    removed_event = 'x', ///< Its time.
    commit = 'c',
    result = 'r',
};

template <class Value>
std::string line_of(LineKind kind, const Value& value) {
    return static_cast<char>(kind) + to_line(Archive::write(value));
}

/// Throws std::exception.
template <class Value>
Value value_in(std::string_view line) {
    return Archive::read<Value>(Json::parse(line.substr(1)));
}

/// One slot of the figures. The writer does not look into `series` and `slot`.
struct StoredSlot {
    std::int64_t window = 0;
    std::int64_t number = 0;
    std::string series;
    std::string slot;
};

struct StoredEvent {
    Seconds at = 0;
    std::string event;
};

struct Commit {
    config::History settings;
    Seconds now = 0;
    Seconds unix_time = 0;
    bool loads = false; ///< The writer is to send the figures and the timeline.
};

struct CommitResult {
    std::string problem; ///< If it is set, nothing of the batch was kept.
    std::string damage;  ///< If it is set, the file was put aside for this cause.
    bool is_new_file = false;
};

struct Batch {
    std::vector<Attempt> attempts;
    std::vector<StoredSlot> slots;
    std::vector<StoredEvent> events;
    std::vector<Seconds> removed_events;
};

void serialize(Archive& archive, Attempt& attempt);
void serialize(Archive& archive, StoredSlot& slot);
void serialize(Archive& archive, StoredEvent& event);
void serialize(Archive& archive, Commit& commit);
void serialize(Archive& archive, CommitResult& result);

} // namespace drover::jobs
