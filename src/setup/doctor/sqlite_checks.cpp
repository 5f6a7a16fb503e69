#include "setup/doctor/sqlite_checks.hpp"

#include <fmt/core.h>

namespace drover::setup {

std::vector<Finding> check_sqlite(const Json& file, int workers) {
    std::vector<Finding> findings;
    const std::string path = file.at("path");
    const bool holds_queues = !file.at("connections").empty();
    if (file.value("in_release", false))
        findings.push_back(
            {"sqlite-in-release", Severity::warning,
             fmt::format("the SQLite file {} is inside the release", path),
             fmt::format("the next release has a file of its own, so the {} jobs in this one are left behind",
                         holds_queues ? "waiting" : "failed"),
             "move the file to a directory that all releases share, and give its full path in the app's "
             "settings, usually as DB_DATABASE"});
    if (workers > 1 && !file.value("wal", true))
        findings.push_back({"sqlite-journal", Severity::note,
                            fmt::format("the SQLite file {} has no write-ahead log", path),
                            "busy workers can lock others out for seconds, and Drover then reports an outage",
                            "run `PRAGMA journal_mode = wal` on the file once"});
    return findings;
}

} // namespace drover::setup
