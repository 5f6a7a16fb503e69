#pragma once
// Whether a release is to blame for its failures, judged by what each class did on the releases before.

#include "policy/deploy/state.hpp"
#include "policy/holds/outcomes.hpp"

namespace drover::policy {

/// The name that a class's record goes by. That of a closure has `*` for its line, which a release may move.
std::string record_name(const std::string& job_class);

/// The class that has gone longest without an attempt makes way, once there are too many.
void add_attempt(TrackRecords& records, const std::string& job_class, const AttemptEnd& end);

/// Adds `later` to `records`.
void append_records(TrackRecords& records, const TrackRecords& later);

/// False for a class that has never run, or has often failed. Also false if its trouble has begun before the
/// release: its last three jobs failed, or its last two and with the kind of `error` that it has now.
bool used_to_pass(const TrackRecords& before, const std::string& job_class, const std::string& error = "");

/// Whether a class's last job passed, and it fails far too seldom to be blamed, or no more than it did
/// `before`.
bool is_healthy(const TrackRecords& before, const std::string& job_class, const TrackRecord& record);

/// The classes that used to pass and now fail by more than chance explains. Once the watch `is_over`, no
/// more evidence can come, so less of it is asked for.
std::vector<std::string> classes_to_blame(const TrackRecords& before,
                                          const std::map<std::string, WatchedClass>& watched, bool is_over);

} // namespace drover::policy
