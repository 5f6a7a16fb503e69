#include "policy/workers/templates.hpp"

#include <algorithm>
#include <csignal>

namespace drover::policy {

bool is_live_generation(const Host& host, const std::string& app, int generation) {
    const auto found = host.apps.find(app);
    if (found == host.apps.end() || found->second.removed)
        return false;
    const auto& candidate = found->second.candidate;
    return found->second.current.id == generation || (candidate && candidate->id == generation);
}

TemplateVerdict review_template(const Host& host, TemplateState& state, std::optional<Seconds> oldest_request,
                                Seconds now) {
    if (host.stopping || !is_live_generation(host, state.app, state.generation))
        return TemplateVerdict::outdated;
    const App& app = host.apps.at(state.app);
    if (app.refused.at > state.started && app.refused.directory == state.directory)
        return TemplateVerdict::directory_refused;
    if (oldest_request && now - *oldest_request > fork_timeout)
        return TemplateVerdict::silent;
    if (std::ranges::any_of(app.pools, [](const auto& entry) { return !entry.second.workers.empty(); })) {
        state.last_needed = now;
        return TemplateVerdict::keep;
    }
    const Seconds timeout = app.config.template_timeout;
    return timeout > 0 && now - state.last_needed >= timeout ? TemplateVerdict::unused
                                                             : TemplateVerdict::keep;
}

bool may_have_locked_opcache(const Worker& worker, Reason own, std::optional<int> signal) {
    if (worker.killed == Reason::boot_timeout)
        return true;
    // PHP holds back TERM while it compiles, and Laravel's timeout strikes only between opcodes.
    const bool was_cancelled = worker.killed != Reason::none && signal == SIGTERM;
    return signal && !was_cancelled && own != Reason::timeout;
}

bool may_replace_full_opcache(Seconds last_replaced, Seconds now) {
    return now - last_replaced > 600;
}

} // namespace drover::policy
