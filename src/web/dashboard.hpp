#pragma once

#include <set>

#include "control/protocol.hpp"
#include "os/paths/state_files.hpp"
#include "os/processes/child.hpp"
#include "os/sockets/stream.hpp"
#include "telemetry/log/event_log.hpp"

namespace drover::web {

/// The master's side of the dashboard. It keeps the web server running, as a child that may send only the
/// commands that have an HTTP route.
class Dashboard {
public:
    using Answer = std::function<void(const control::Reply&)>;
    using Ask = std::function<void(const control::Request&, Answer, std::function<bool()> is_waiting)>;

    /// Its part of an upgrade's handover.
    struct Saved {
        config::Http settings;
        std::string own_token;
        int listener = -1;
    };

    Dashboard(telemetry::EventLog& events, os::Reaper& reaper, const os::StateFiles& state_files, Ask ask);

    /// Returns whether the settings have changed.
    bool configure(const config::Http& settings);
    /// With the token. Throws control::CommandError.
    [[nodiscard]] std::string link() const;
    /// Empty if it listens, or is off.
    [[nodiscard]] const std::string& problem() const { return problem_; }

    [[nodiscard]] Saved save() const { return {settings_, own_token_, listener_.get()}; }
    /// Takes the descriptor too.
    void restore(const Saved& saved);

private:
    [[nodiscard]] const std::string& token() const {
        return settings_.token.empty() ? own_token_ : settings_.token;
    }
    void start();
    void find_token();
    void read_requests();
    void pass_on(const control::Request& request);
    void failed(const std::string& why);

    telemetry::EventLog& events_;
    os::Reaper& reaper_;
    std::string token_file_;
    Ask ask_;
    config::Http settings_;
    std::string own_token_; ///< For a file that names none.
    os::Fd listener_;
    std::optional<os::Child> child_;
    std::shared_ptr<os::Stream> channel_;
    /// The ids of the reads that the present server waits for.
    std::shared_ptr<std::set<std::string>> awaited_;
    os::Timer retry_;
    std::string problem_;
    int failures_ = 0;
};

} // namespace drover::web
