#pragma once

// Whether an app's scheduler runs in the best way, and only once.

#include "setup/doctor/doctor.hpp"
#include "setup/doctor/host.hpp"
#include "setup/import/program_calls.hpp"

namespace drover::setup {

struct Crontab {
    std::string name; ///< Its path, or the command that prints it.
    std::string text;
    std::string user; ///< Empty for the system's, which name a user on each line.
};

/// Those that this user may read.
std::vector<Crontab> read_crontabs();

/// FILE:LINE for each line that runs the scheduler of the app in `directory`. A line may hold a secret.
std::vector<std::string> cron_entries(const std::string& directory, const std::vector<Crontab>& crontabs);

std::vector<Finding> check_scheduler(const config::App& app, const std::vector<ProgramCall>& programs,
                                     const std::vector<std::string>& in_cron,
                                     const std::vector<ForeignCommand>& foreign);

} // namespace drover::setup
