#pragma once

// Each command returns the exit status.

#include <functional>
#include <optional>

#include "config/load.hpp"
#include "control/protocol.hpp"

namespace drover::cli {

/// The options that every command takes.
struct Options {
    std::string file;
    std::string socket;
};

struct ConfigFile {
    std::string path; ///< Absolute; empty if there is none.
    config::Trust trust = config::Trust::anyone;
};

/// The file that the options, the environment or the usual places give.
ConfigFile find_file(const Options& options);

/// Loads `file` or, without one, the default pool for `directory`. Prints all problems, and returns nothing
/// on an error.
std::optional<config::Config> load_or_report(const ConfigFile& file, const std::string& directory,
                                             bool to_run);

/// Prints the reply where its status says.
int report(const control::Reply& reply);

/// Finds the socket once, for a command that asks more than once.
std::function<control::Reply(const control::Request&)> connect(const Options& options);

control::Reply ask_master(const Options& options, const control::Request& request);

int run(const Options& options, const std::vector<std::string>& arguments);
/// The second half of `drover upgrade`, in the new binary.
int resume_run(int state);
/// The trial before it.
int take_over();
int check(const Options& options, const std::string& release, const std::string& app);
int status(const Options& options, const std::string& app, bool as_json);
int fleet_status(const Options& options, const std::string& app, bool as_json);
int logs(const Options& options, control::Request request, bool follow);
int top(const Options& options, control::Request request, bool as_json);

struct StoreQuery {
    std::string action = "list";
    std::vector<std::string> ids;
    std::string app;
    int limit = 0; ///< 0: not given.
    std::string before;
    std::string older_than;
    std::string queue;
    std::string search;
    bool all = false;
    bool as_json = false;
};
/// `store` is `failed` or `batches`.
int ask_store(const Options& options, const std::string& store, const StoreQuery& query);
int scale(const Options& options, const std::string& target, const std::string& size);

} // namespace drover::cli
