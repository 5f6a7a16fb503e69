#include "setup/doctor/redis_checks.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace drover::setup {
namespace {

/// Redis moves about this many due jobs in a twentieth of a second.
constexpr long large_migration = 10'000;

void check_maxmemory(const std::string& redis, const Json& connection, std::vector<Finding>& findings) {
    const auto policy = connection.value("eviction", "");
    const auto limit = connection.value("maxmemory", Bytes{0});
    const auto used = connection.value("used_memory", Bytes{0});
    const char* when = limit > 0 ? "when it is full" : "once maxmemory is set and reached";
    const auto has_policy = fmt::format("{} has maxmemory-policy {}", redis, policy);
    if (policy.starts_with("allkeys"))
        findings.push_back({"eviction", limit > 0 ? Severity::error : Severity::warning, has_policy,
                            fmt::format("{}, it drops whole queues without an error", when),
                            "set maxmemory-policy to noeviction"});
    else if (policy.starts_with("volatile") && limit > 0)
        findings.push_back(
            {"eviction", Severity::warning, has_policy,
             "when it is full, it drops the locks of unique jobs and WithoutOverlapping, so those "
             "jobs run twice or side by side",
             "set maxmemory-policy to noeviction"});
    const auto uses_percent = [&](int percent) { return 100 * used >= percent * limit; };
    if (limit > 0 && uses_percent(90))
        findings.push_back(
            {"redis-full", uses_percent(99) ? Severity::error : Severity::warning,
             fmt::format("{} uses {} of its maxmemory of {}", redis, format_size(used), format_size(limit)),
             "a full Redis refuses to take jobs and locks, or evicts keys for them",
             "raise maxmemory, or work off or delete what fills it"});
}

void check_migration(const std::string& name, const Json& connection, std::vector<Finding>& findings) {
    const long size = connection.value("migration_batch_size", 1L);
    if (size >= 0 && size <= large_migration)
        return;
    long delayed = 0;
    for (const Json& queue : connection.value("queues", Json::array()))
        delayed = std::max(delayed, queue.value("delayed", 0L));
    findings.push_back(
        {"migration", delayed > large_migration ? Severity::warning : Severity::note,
         fmt::format(
             "`{}` has {} to limit how many due jobs are moved at once, and its fullest queue has {} delayed",
             name,
             size < 0 ? "no migration_batch_size"
                      : fmt::format("too large a migration_batch_size ({})", size),
             count_of(delayed, "job")),
         "if very many come due together, Laravel moves them all in one step, and Redis answers no other "
         "client meanwhile",
         "add 'migration_batch_size' => 1000 to the connection in config/queue.php"});
}

} // namespace

std::vector<Finding> check_redis(const std::string& name, const Json& connection) {
    std::vector<Finding> findings;
    const auto redis = fmt::format("the Redis of `{}`", name);
    check_maxmemory(redis, connection, findings);
    if (const auto why = connection.value("refuses_writes", ""); !why.empty())
        findings.push_back({"redis-read-only", Severity::error,
                            fmt::format("{} takes no writes: {}", redis, why),
                            "no job can be dispatched or popped",
                            "point the app at the primary, or fix the error in Redis's own log"});
    if (connection.value("persists", Json()) == false)
        findings.push_back({"persistence", Severity::warning, redis + " saves nothing to disk",
                            "a restart of Redis loses every waiting job",
                            "set `appendonly yes` in its configuration"});
    check_migration(name, connection, findings);
    return findings;
}

} // namespace drover::setup
