#pragma once
// The circuit breaker. It opens for a class whose jobs fail one after another, and holds that class. One job
// at a time is then let through, with a growing wait. After a success the class comes back in doubling steps.

#include "policy/holds/outcomes.hpp"

namespace drover::policy {

/// Those of the most exact entry of `jobs` that has any, or else the app's.
config::Breaker breaker_settings(const config::App& app, const std::string& job_class);

bool has_any_breaker(const config::App& app);

[[nodiscard]] bool is_breaker_open(const App& app, const std::string& job_class);

/// How many jobs of the class may start now.
std::int64_t breaker_allowance(const App& app, const std::string& job_class, Seconds now);

void breaker_job_started(App& app, const Job& job);
void breaker_job_ended(Host& host, App& app, const Job& job, const AttemptEnd& end);

/// Takes the next step of a recovery, and closes the breakers that are of no more use.
void review_breakers(Host& host, App& app, Seconds now);

/// Closes those of the classes that match, and returns how many were not closed.
int close_breakers(Ref<Host> host, Ref<App> app, const std::string& pattern);

/// New code may have mended what failed, so each open breaker lets a job through at once.
void retry_breakers(App& app, Seconds now);

/// When time alone next changes what this breaker allows.
std::optional<Seconds> next_breaker_change(const Breaker& breaker, Seconds now);

} // namespace drover::policy
