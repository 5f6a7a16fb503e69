#pragma once

// How a command finds its file and its master, and prints an answer.

#include <functional>

#include "cli/invocation.hpp"
#include "config/load.hpp"
#include "control/client.hpp"

namespace drover::cli {

struct ConfigFile {
    std::string path; ///< Absolute; empty if there is none.
    config::Trust trust = config::Trust::anyone;
};

/// The file that the options, the environment or the usual places give.
ConfigFile find_file(const Invocation& invocation);

/// Loads `file` or, without one, the default pool for `directory`. Prints all problems, and returns nothing
/// on an error.
std::optional<config::Config> load_or_report(const ConfigFile& file, const std::string& directory,
                                             bool to_run);

/// Prints the reply where its status says, and returns that status.
int report(const control::Reply& reply);

using AskMaster = std::function<control::Reply(const control::Request&)>;

/// Finds the socket once, for a command that asks more than once.
AskMaster connect(const Invocation& invocation, const control::KeepWaiting& keep_waiting = {});

/// Waits on, as for a master that is frozen, but says so on standard error.
control::KeepWaiting say_once_that_answer_is_late();

control::Reply ask_master(const Invocation& invocation, const control::Request& request);

} // namespace drover::cli
