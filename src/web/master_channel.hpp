#pragma once

#include <future>
#include <mutex>

#include "base/units.hpp"
#include "control/protocol.hpp"

namespace drover::web {

/// The server's end of its one connection to the master, which all its threads share.
class MasterChannel {
public:
    /// Nothing once the master has gone.
    static std::optional<std::string> read_line();

    /// Blocks until the master replies. The status is `no_master` if it does not within `timeout`.
    control::Reply ask(control::Request request, Seconds timeout);
    /// Tells the master that the server is up, and passes on its replies until it has gone.
    void run();

private:
    std::mutex write_mutex_;
    std::mutex waiting_mutex_;
    std::uint64_t last_request_id_ = 0;
    std::map<std::string, std::promise<control::Reply>> waiting_;
};

} // namespace drover::web
