#pragma once
// `restart --watch`: a deploy whose jobs are watched for a time, and that goes back if they fail.

#include <set>

#include "policy/deploy/progress.hpp"
#include "policy/holds/outcomes.hpp"

namespace drover::policy {

/// Asks for a deploy from `directory`, and returns its generation. Only one watch can be under way.
int request_watched_deploy(Ref<App> ref, const std::string& directory, Seconds length, Seconds now);

/// Like deploy_result(), but nothing until the watches that began with these generations have ended.
std::optional<Result> watched_deploy_result(const Host& host, const Deploys& deploys, bool drained);

/// Call after advance_rollout().
void advance_watch(Host& host, App& app, Seconds now);

/// Enters an attempt in its class's track record, and in a watch.
void record_attempt(Host& host, App& app, const Worker& worker, const AttemptEnd& end);

[[nodiscard]] bool has_watch(const App& app);
[[nodiscard]] bool is_watching(const App& app);

/// The watched release has been found bad, and the one before is booting. No job starts meanwhile.
[[nodiscard]] bool is_going_back(const App& app);

/// Whether the worker runs a release that a watch has found bad.
[[nodiscard]] bool is_condemned(const App& app, const Worker& worker);

/// A class that used to pass is unproven until one of its jobs has passed on the watched release. Only a few
/// unproven jobs start at once, so that a bad release fails few, however many workers it has.
std::set<std::string> unproven_classes(const App& app);
[[nodiscard]] bool is_unproven(const App& app, const std::string& job_class);
std::int64_t unproven_allowance(const App& app, Seconds now);

/// When time alone next changes the watch.
std::optional<Seconds> next_watch_change(const App& app, Seconds now);

} // namespace drover::policy
