#pragma once

// When a template, the PHP process that workers are forked from, has to go.

#include "policy/state.hpp"

namespace drover::policy {

/// A template that has not forked in this time is given up.
constexpr Seconds fork_timeout = 5;

struct TemplateState {
    std::string app;
    int generation = 0;
    std::string directory;
    Seconds started = 0;
    Seconds last_needed = 0;
};

enum class TemplateVerdict {
    keep,
    outdated,          ///< Its generation starts no more workers.
    directory_refused, ///< New code is in its directory, and forks could mix that with the old in its
                       ///< opcache.
    silent,
    unused,
};

/// Whether workers may still be started for this generation.
bool is_live_generation(const Host& host, const std::string& app, int generation);

/// `oldest_request` is the time of the oldest order to fork that it has not carried out.
TemplateVerdict review_template(const Host& host, TemplateState& state, std::optional<Seconds> oldest_request,
                                Seconds now);

/// Whether this end of a forked worker may have left the shared opcache locked, as a death during compilation
/// does. `own` is the reason that the worker itself gave, and `signal` the one that ended it.
bool may_have_locked_opcache(const Worker& worker, Reason own, std::optional<int> signal);

/// Each template's opcache stays in memory for as long as its workers do, so one that is too small is not
/// replaced at will.
bool may_replace_full_opcache(Seconds last_replaced, Seconds now);

} // namespace drover::policy
