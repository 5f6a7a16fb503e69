#pragma once

// The two processes that use the history's file for the master. Each is this binary, with one of these words
// and the file's path.

#include <string>

#include "base/archive.hpp"
#include "jobs/query.hpp"

namespace drover::jobs {

constexpr const char* write_history_command = "write-history";
constexpr const char* search_history_command = "search-history";

struct SearchRequest {
    std::string app;
    Options options;
    Seconds oldest = 0;
};
void serialize(Archive& archive, SearchRequest& request);

/// Writes the batches that come on standard input, which is a socket, until that closes.
void serve_history_writes(const std::string& path);

/// Reads a SearchRequest from standard input, and writes the answer to descriptor 3. Throws SqliteError.
void serve_history_search(const std::string& path);

} // namespace drover::jobs
