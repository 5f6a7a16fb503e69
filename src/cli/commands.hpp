#pragma once

// The commands that do more on the command line than send one request and print its answer. Each returns the
// exit status, and main.cpp lists them by name.

#include "cli/connect.hpp"

namespace drover::cli {

int run(const Invocation& invocation);
int check(const Invocation& invocation);
int status(const Invocation& invocation);
int logs(const Invocation& invocation);
int top(const Invocation& invocation);
int find_or_change_jobs(const Invocation& invocation);
int failed(const Invocation& invocation);
int batches(const Invocation& invocation);
int show_or_run_tasks(const Invocation& invocation);

// In requests.cpp.
int scale(const Invocation& invocation);
int start(const Invocation& invocation);
int stop(const Invocation& invocation);
int upgrade(const Invocation& invocation);

// In setup.cpp. None needs a master.
int init(const Invocation& invocation);
int import_without_source(const Invocation& invocation);
int import_supervisor(const Invocation& invocation);
int import_horizon(const Invocation& invocation);
int doctor(const Invocation& invocation);
int print_systemd_unit(const Invocation& invocation);

/// The word on the command line with which a shell asks for completion.
constexpr const char* complete_command = "complete-word";
/// Prints what may stand in place of the word `current`, after the words `earlier`.
int complete(const std::string& current, const std::vector<std::string>& earlier);

} // namespace drover::cli
