#pragma once

// The parts of `drover jobs`. command.cpp reads the command line, and calls one of them.

#include "base/json.hpp"
#include "cli/connect.hpp"

namespace drover::cli {

/// The filters that were typed, as a request's options.
std::map<std::string, std::string> filters_of(const Invocation& invocation);

// In views.cpp. Each takes the master's answer.
void print_jobs(Json answer, const std::string& state);
void print_counts(Json answer);
/// Each line is safe to print.
std::vector<std::string> describe_job(Json job);
/// Says on standard error why the answer may be incomplete.
void print_problems(const Json& answer);

/// In changes.cpp. Sends a delete, a move, a run-now or a restore, once the operator has agreed to it, and
/// shows its progress and its result. Returns the exit status.
int change_jobs(const Invocation& invocation, const std::string& action, control::Request request);

} // namespace drover::cli
