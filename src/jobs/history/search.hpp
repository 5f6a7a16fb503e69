#pragma once

#include "base/json.hpp"
#include "jobs/history/format.hpp"

namespace drover::jobs {

/// The app's attempts that the query picks, newest first, as `jobs` and `more`; or their counts. It leaves
/// out those from before `oldest`. It waits for the disk, so the master never calls it. Throws SqliteError.
Json search_history(const std::string& path, const std::string& app, const Query& query, Seconds oldest);

} // namespace drover::jobs
