#pragma once

// The history's file. format.cpp has its tables.

#include "jobs/history/sqlite.hpp"
#include "jobs/query.hpp"

namespace drover::jobs {

/// One attempt at a job, once it is over. Its `time` is its end.
struct Attempt : JobFacts {
    std::string app;
    std::string pool;
    int attempt = 0;
    std::string outcome;
    Seconds run = 0;
    Seconds wait = -1; ///< Below 0: not known.
    std::string host;
    std::string release;
    int pid = 0;
    Bytes memory = 0;
};

/// An attempt's key is the time of its end in these units. It is also the cursor for the next page.
constexpr double keys_in_second = 1e6;

/// What a row of `terms` finds.
enum class TermKind : char { id = 'i', job_class = 'c', queue = 'q', tag = 't' };
std::string term_for(TermKind kind, std::string_view value);

/// Whether the file has its tables. Throws SqliteError for a format that this version does not know.
bool has_tables(Database& file);
void create_tables(Database& file);

} // namespace drover::jobs
