#pragma once

#include <optional>

#include "jobs/history/batch.hpp"

namespace drover::jobs {

/// Writes to the history's file, and keeps it within its bounds. It waits for the disk, so the master never
/// uses it.
class HistoryFile {
public:
    explicit HistoryFile(std::string path) : path_(std::move(path)) {}

    /// Keeps all of the batch or nothing. If the commit `loads`, `loaded` gets the figures and the timeline.
    /// A damaged file is put aside, and a new one begun.
    CommitResult write(const Batch& batch, const Commit& commit, Batch& loaded);

private:
    struct Part {
        std::int64_t number = 0;
        std::int64_t first = 0;
        std::int64_t last = 0;
        std::int64_t attempts = 0;
        Bytes bytes = 0;
    };

    void open();
    void put_aside();
    /// Returns whether the file was new.
    bool write_once(const Batch& batch, const Commit& commit, Batch& loaded);

    void add_attempts(const std::vector<Attempt>& attempts, const Commit& commit);
    void add_attempt(const Attempt& attempt, Part& part);
    Part newest_part(const std::string& app);
    Part begin_part(const std::string& app, std::int64_t key);
    void save_part(const Part& part);

    void load_figures(const Commit& commit, Batch& into);
    void write_figures(const Batch& batch, const Commit& commit);

    void prune(const Commit& commit);
    void drop_part(std::int64_t part);

    std::string path_;
    std::optional<Database> file_;
};

} // namespace drover::jobs
