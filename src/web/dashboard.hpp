#pragma once

#include "control/protocol.hpp"
#include "os/processes/child.hpp"
#include "os/sockets/stream.hpp"

namespace drover::master {

/// Keeps the web server running, as a child that may ask only what the dashboard needs.
class Dashboard {
public:
    using Ask =
        std::function<void(const control::Request&, std::function<void(const control::Reply&)> answer)>;

    Dashboard(Context& context, Ask ask);

    /// `listener` is one that an upgrade has kept open.
    void configure(const config::Http& settings, os::Fd listener = {});
    /// With the token. Throws Refusal.
    [[nodiscard]] std::string link() const;
    /// Empty if it listens, or is off.
    [[nodiscard]] const std::string& problem() const { return problem_; }

    [[nodiscard]] const config::Http& settings() const { return settings_; }
    [[nodiscard]] int listener() const { return listener_.get(); }

    std::string own_token; ///< For a file that names none.

private:
    void start();
    void find_token();
    void hear();
    void failed(const std::string& why);

    Context& context_;
    Ask ask_;
    config::Http settings_;
    os::Fd listener_;
    std::unique_ptr<Errand> child_;
    std::shared_ptr<os::Stream> channel_;
    os::Timer retry_;
    std::string problem_;
    int failures_ = 0;
};

} // namespace drover::master
