#pragma once

#include "base/json.hpp"
#include "config/model.hpp"
#include "os/processes/child.hpp"

namespace drover::bridge {

/// One request about an app's jobs, batches or locks. A PHP process boots the app, answers, and exits.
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
        int file = -1;                ///< It becomes the process's descriptor 4.
    };
    /// `failure` is empty if the process exited with 0. An app can do even that before it gets to the
    /// request, and the answer is then empty. The callback may destroy the request.
    using OnEnd = std::function<void(const std::string& answer, const std::string& failure)>;

    /// `script` is the bridge's main.php. Throws std::system_error.
    StoreRequest(os::Reaper& reaper, const std::string& script, const Plan& plan, OnEnd on_end);

    /// The start of what it has written so far.
    [[nodiscard]] std::string progress() const;
    /// A change to waiting jobs then ends after the jobs in hand, and answers.
    void ask_to_stop() const;

private:
    os::Fd answer_;
    std::unique_ptr<os::Child> child_;
};

} // namespace drover::bridge
