#include "fleet/summary.hpp"

#include "base/json.hpp"
#include "policy/holds/pauses.hpp"
#include "policy/scaling/progress.hpp"

namespace drover::fleet {
namespace {

/// Other hosts read only the first 2,000 bytes of a summary.
constexpr std::size_t text_limit = 250;

Json parse_or_null(const std::string& text) {
    try {
        return parse_flat_object(text);
    } catch (const Json::exception&) {
        return {};
    }
}

} // namespace

Summary summarize(const policy::Host& host, const policy::App& app, const policy::Membership& membership,
                  std::string name, Seconds now) {
    Summary summary{.name = std::move(name),
                    .version = DROVER_VERSION,
                    .state = "running",
                    .release = app.current.launch.directory,
                    .generation = app.current.id,
                    .uptime = static_cast<std::int64_t>(now - membership.joined_at),
                    .restart_followed = membership.restart_done,
                    .restart_result = membership.restart_result};
    std::vector<PoolId> pools;
    bool all_paused = !app.pools.empty();
    for (const auto& [pool_name, pool] : app.pools) {
        pools.push_back({app.config.name, pool_name});
        all_paused = all_paused && pool.is_paused();
        summary.has_own_pause = summary.has_own_pause || pool.paused;
        summary.workers += std::ssize(pool.workers);
        summary.busy += pool.count(policy::Phase::busy);
    }
    if (host.stopping)
        summary.state = "stopping";
    else if (all_paused)
        summary.state = "paused";
    const bool has_followed = !membership.awaited && policy::has_pause_taken_effect(host, pools);
    if (has_followed)
        summary.pause_followed = membership.last_pause();
    summary.hold_followed =
        has_followed && policy::have_pauses_taken_effect(app) ? membership.last_hold() : 0;
    return summary;
}

// These two are format 1 of the hash `summaries`, which masters of other versions read and write too.

std::string encode(const Summary& summary) {
    return to_line({{"name", summary.name},
                    {"version", summary.version},
                    {"state", summary.state},
                    {"release", summary.release.substr(0, text_limit)},
                    {"generation", summary.generation},
                    {"uptime", summary.uptime},
                    {"own_pause", summary.has_own_pause ? 1 : 0},
                    {"workers", summary.workers},
                    {"busy", summary.busy},
                    {"pause", summary.pause_followed},
                    {"hold", summary.hold_followed.value_or(0)},
                    {"restart", summary.restart_followed},
                    {"restart_status", summary.restart_result.succeeded ? 0 : 1},
                    {"restart_text", summary.restart_result.text.substr(0, text_limit)}});
}

Summary parse_summary(const std::string& text) {
    const Json json = parse_or_null(text);
    const auto words = [&](const char* key) {
        return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "?";
    };
    const auto number = [&](const char* key) {
        return json.contains(key) && json[key].is_number_unsigned() ? json[key].get<std::int64_t>() : 0;
    };
    return {.name = words("name"),
            .version = words("version"),
            .state = words("state"),
            .release = words("release"),
            .generation = number("generation"),
            .uptime = number("uptime"),
            .workers = number("workers"),
            .busy = number("busy"),
            .has_own_pause = number("own_pause") != 0,
            .pause_followed = number("pause"),
            .restart_followed = number("restart"),
            .restart_result = {number("restart_status") == 0, words("restart_text")},
            .hold_followed = json.contains("hold") ? std::optional(number("hold")) : std::nullopt};
}

} // namespace drover::fleet
