#pragma once

#include "base/json.hpp"
#include "config/model.hpp"
#include "os/processes/child.hpp"

namespace drover::bridge {

/// One request about an app's failed jobs, batches or locks. A PHP process boots the app, answers, and exits.
/// It is killed if this is destroyed first.
class StoreRequest {
public:
    struct Plan {
        std::string app;
        config::Launch launch;
        std::vector<std::string> artisan_options;
        Json request;
        Seconds time_limit = 0;
        std::size_t answer_limit = 0; ///< The answer is cut there.
    };
    /// `failure` is empty if the process exited with 0. An app can do even that before it gets to the
    /// request, and the answer is then empty. The callback may destroy the request.
    using OnEnd = std::function<void(const std::string& answer, const std::string& failure)>;

    /// `script` is the bridge's main.php. Throws std::system_error.
    StoreRequest(os::Reaper& reaper, const std::string& script, const Plan& plan, OnEnd on_end);

private:
    os::Fd answer_;
    std::optional<os::Child> child_;
};

} // namespace drover::bridge
