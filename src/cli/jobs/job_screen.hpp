#pragma once

#include "base/json.hpp"
#include "cli/connect.hpp"

namespace drover::cli {

/// A running job, and its app.
struct JobName {
    std::string app;
    std::string id;

    bool operator==(const JobName&) const = default;
};

/// The job that has been opened in `drover top`.
class JobScreen {
public:
    JobScreen(AskMaster ask, JobName job) : ask_(std::move(ask)), job_(std::move(job)) {}

    std::vector<std::string> render(std::size_t width, std::size_t height);

private:
    void refresh();

    AskMaster ask_;
    JobName job_;
    Json shown_;
    std::string error_;
};

} // namespace drover::cli
