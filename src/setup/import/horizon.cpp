#include "setup/import/horizon.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/values.hpp"
#include "setup/inquiry.hpp"
#include "setup/pool_draft.hpp"

namespace drover::setup {
namespace {

/// One supervisor's options, as the text that Horizon puts on its command line. Reading one removes it.
class HorizonOptions {
public:
    HorizonOptions(std::string supervisor, const Json& options) : name(std::move(supervisor)) {
        for (const auto& [key, value] : options.items())
            rest[key] = printable(value.get<std::string>());
    }

    std::string take(const std::string& key, const std::string& otherwise = "") {
        const auto node = rest.extract(key);
        return node ? node.mapped() : otherwise;
    }

    long take_number(const std::string& key, long otherwise, long least, long most) {
        const auto text = take(key, std::to_string(otherwise));
        // Horizon's command line holds nothing for null, which counts as 0.
        const auto value = text.empty() ? 0 : config::parse_integer(text);
        if (!value || *value < least || *value > most)
            throw InputError(
                fmt::format("config/horizon.php: {}: {} is `{}`; expected a whole number from {} to {}", name,
                            key, text.substr(0, 60), least, most));
        return *value;
    }

    /// Converts by PHP's rules, so the string 'false' is true.
    bool take_flag(const std::string& key) {
        const auto text = take(key);
        return !text.empty() && text != "0";
    }

    const std::string name;
    Variables rest;
};

/// Horizon's `waits`: seconds for each `connection:queue`, or `connection:a,b` where queues share workers.
class HorizonWaits {
public:
    explicit HorizonWaits(const Json& waits) {
        for (const auto& [key, value] : waits.items()) {
            const auto seconds = config::parse_integer(value.get<std::string>());
            // 0 turns the notification off.
            if (seconds != 0)
                unused_.insert(key);
            const auto colon = key.find(':');
            if (!seconds || *seconds < 0 || *seconds > 365L * 86400 || colon == std::string::npos)
                continue;
            const auto queues = split(key.substr(colon + 1), ',');
            for (const auto& queue : queues) {
                const std::pair place{key.substr(0, colon), literal(trim(queue))};
                if (queues.size() == 1 || !entries_.contains(place))
                    entries_[place] = {key, *seconds == 0 ? "" : fmt::format("{}s", *seconds)};
            }
        }
    }

    /// The queue's limit as a duration, or empty if it is turned off. Marks its entry as used.
    std::string take(const std::string& connection, const std::string& queue) {
        const auto found = entries_.find({connection, queue});
        auto duration = found == entries_.end() ? horizons_default : found->second.duration;
        if (found != entries_.end())
            unused_.erase(found->second.key);
        any_taken_ = any_taken_ || !duration.empty();
        return duration;
    }

    void add_notes(Draft& draft) const {
        if (any_taken_)
            draft.note(
                "waits",
                "became `max_wait`, with Horizon's 60s for a queue that has none. It limits the age of the "
                "oldest job, where Horizon estimates a wait; to get alerts, set `alerts: {webhook: URL}`");
        for (const auto& key : unused_)
            draft.note("waits",
                       fmt::format("`{}` is left out: no pool names that queue, or it is no number of "
                                   "seconds; `max_wait` on a pool or a queue is the equivalent",
                                   key.substr(0, 60)));
    }

private:
    static constexpr const char* horizons_default = "60s";

    struct Entry {
        std::string key;
        std::string duration;
    };

    std::map<std::pair<std::string, std::string>, Entry> entries_;
    std::set<std::string> unused_;
    bool any_taken_ = false;
};

void add_queues(const std::string& connection, const std::vector<std::string>& queues, long min_per_queue,
                HorizonWaits& waits, Item& pool) {
    std::vector<std::string> limits;
    for (const auto& queue : queues.empty() ? std::vector<std::string>{"default"} : queues)
        limits.push_back(waits.take(connection, queue));
    const bool share_a_limit = std::ranges::count(limits, limits[0]) == std::ssize(limits);
    if (min_per_queue > 0 || !share_a_limit) {
        std::vector<std::string> entries;
        for (std::size_t i = 0; i < queues.size(); ++i) {
            // A JSON string is a YAML one too.
            std::vector<std::string> keys{"name: " + Json(queues[i]).dump()};
            if (min_per_queue > 0)
                keys.push_back(fmt::format("min_workers: {}", min_per_queue));
            if (!share_a_limit && !limits[i].empty())
                keys.push_back("max_wait: " + limits[i]);
            entries.push_back(fmt::format("{{{}}}", join(keys, ", ")));
        }
        pool.items.push_back({"queues", fmt::format("[{}]", join(entries, ", "))});
    } else if (!queues.empty()) {
        pool.set_list("queues", queues);
    }
    if (share_a_limit && !limits[0].empty())
        pool.set("max_wait", limits[0]);
}

/// Sets the pool's balance and size. Returns the min_workers that each of its queues needs, or 0.
long add_size(HorizonOptions& options, long queues, Item& pool, Draft& draft) {
    const auto balance = options.take("balance");
    const bool per_queue = balance == "auto" || balance == "simple";
    const long written_most = options.take_number("maxProcesses", 1, 0, config::worker_limit);
    const long each = options.take_number("minProcesses", 1, 0, config::worker_limit);
    long most = written_most;
    // Horizon raises the maximum until each queue has a process.
    if (per_queue && most > 0)
        most = std::max(most, queues);
    const long wanted_least = per_queue ? each * queues : each;
    const long least = balance == "simple" ? most : std::min(most, wanted_least);
    pool.set("balance", per_queue ? balance : "priority",
             per_queue ? "" : "each worker serves the queues in order");
    if (!per_queue && !balance.empty() && balance != "off" && balance != "false")
        draft.note(options.name, fmt::format("Horizon treats the balance `{}` as off, so this is `priority`",
                                             balance.substr(0, 60)));
    if (most == 0)
        draft.note(options.name,
                   "Horizon does not start a supervisor without processes, so this has `workers: 0`");
    if (least == most) {
        pool.set("workers", std::to_string(most));
    } else {
        pool.set("min_workers", std::to_string(least),
                 per_queue && queues > 1
                     ? fmt::format("minProcesses ({}) for each of {} queues", each, queues)
                     : "");
        pool.set("max_workers", std::to_string(most));
    }
    return balance == "auto" && queues > 1 ? least / queues : 0;
}

void add_supervisor(HorizonOptions options, HorizonWaits& waits, Item& pool, Draft& draft) {
    const auto connection = options.take("connection");
    if (trim(connection).empty() || connection[0] == '-')
        draft.note(options.name,
                   "names no connection, which Horizon refuses; the pool uses the app's default");
    else
        pool.set("connection", literal(connection));
    const auto queues = queue_names(options.take("queue"), options.name, draft);
    const long min_per_queue = add_size(options, std::max(1L, std::ssize(queues)), pool, draft);
    add_queues(connection, queues, min_per_queue, waits, pool);

    if (!options.rest.contains("maxTries"))
        draft.note(options.name,
                   "sets no `tries`, so Horizon retried a failing job for ever; `tries: 0` does the same");
    Variables work{{"tries", "0"}};
    Variables spellings;
    for (const auto& [theirs, ours] : {std::pair{"timeout", "timeout"},
                                       {"maxTries", "tries"},
                                       {"backoff", "backoff"},
                                       {"sleep", "sleep"},
                                       {"rest", "rest"},
                                       {"memory", "memory"},
                                       {"maxJobs", "max-jobs"},
                                       {"maxTime", "max-time"}}) {
        if (options.rest.contains(theirs))
            work[ours] = options.take(theirs);
        spellings[ours] = theirs;
    }
    spellings["tries"] = "tries";
    // Horizon's published file spells these defaults out.
    std::erase_if(
        work, [](const auto& option) { return option.first.starts_with("max-") && option.second == "0"; });
    add_work_options(work, pool, options.name, draft, spellings);
    if (options.rest.contains("force") && lower(options.rest["force"]) == "false")
        draft.note(options.name,
                   "PHP takes the string 'false' for true, so Horizon forced this one; check `force`");
    const bool force = options.take_flag("force");
    if (force)
        pool.set("force", "true");
    const long nice = std::clamp(options.take_number("nice", 0, -1000, 1000), -20L, 19L);
    if (nice != 0)
        pool.set("nice", std::to_string(nice));
    std::vector<std::string> args;
    const auto name = options.take("workersName", "default");
    if (name != "default")
        args.push_back("--name=" + literal(name));
    const bool json = options.take_flag("json");
    if (json)
        args.emplace_back("--json");
    if (!args.empty())
        pool.set_list("args", args);

    for (const auto& [key, value] : options.rest) {
        if (key == "balanceCooldown" || key == "balanceMaxShift" || key == "autoScalingStrategy")
            draft.note(options.name, "balanceCooldown, balanceMaxShift and autoScalingStrategy are left out: "
                                     "a pool grows with demand at once, and shrinks after `idle_timeout`");
        else
            draft.note(options.name, fmt::format("`{}` is left out: it has no equivalent", key));
    }
}

} // namespace

void add_supervisors(const Json& supervisors, const Json& waits, Item& pools, Draft& draft) {
    HorizonWaits limits(waits);
    std::set<std::string> names;
    for (const Json& supervisor : supervisors) {
        const std::string name = supervisor.at("name");
        if (supervisor.at("inherits_queues"))
            draft.note(name, "Horizon merges lists by position, so it also served the last queues of "
                             "`defaults`; check `queues`");
        add_supervisor({name, supervisor.at("options")}, limits, pools.map(unique_name(name, names)), draft);
    }
    limits.add_notes(draft);
}

Draft import_horizon(const std::string& directory, const std::string& php, const std::string& environment) {
    const UnconfiguredApp unconfigured(directory, php);
    const Json answer = unconfigured.ask({{"about", "horizon"}, {"environment", environment}});
    const std::vector<std::string> environments = answer.at("environments");
    const std::string chosen = answer.at("environment");
    if (environments.empty())
        throw InputError(
            fmt::format("{} has no config/horizon.php with environments; for a first file, run `drover init`",
                        unconfigured.launch.directory));
    if (answer.at("supervisors").empty())
        throw InputError(
            fmt::format("Horizon has no supervisor for the environment `{}`; choose with --env from {}",
                        chosen, join(environments, ", ")));

    Draft draft;
    draft.heading = fmt::format(
        "Imported from Horizon, for the environment `{}`.\nNext: run drover doctor, then start Drover.",
        printable(chosen));
    add_supervisors(answer.at("supervisors"), answer.at("waits"), unconfigured.add_to(draft).map("pools"),
                    draft);
    if (const std::vector<std::string> others = answer.at("other_keys"); !others.empty())
        draft.note("config/horizon.php",
                   "the settings of Horizon itself are left out: " + join(others, ", "));
    if (answer.value("takes_package_defaults", false))
        draft.note("config/horizon.php",
                   "has no `defaults`, so those of Horizon's own file apply, as they did while the "
                   "package was installed");
    if (const std::string loaded = answer.at("env_file");
        !environment.empty() && loaded != ".env." + environment)
        draft.note("--env",
                   fmt::format("picked the block for `{0}`, but values from env() came from {1}, not from "
                               ".env.{0}. To have that file read, import with APP_ENV={0} set, and give the "
                               "app `env: {{APP_ENV: {0}}}`",
                               environment, loaded));
    if (answer.at("installed"))
        draft.note("laravel/horizon", "it goes on recording each job in Redis, and only a running Horizon "
                                      "trims those lists; remove the package after the switch");
    return draft;
}

} // namespace drover::setup
