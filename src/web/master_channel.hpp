#pragma once

#include <functional>
#include <future>
#include <mutex>

#include "base/units.hpp"
#include "control/protocol.hpp"

namespace drover::web {

/// Begins a line that has the id of a request whose client has gone.
constexpr char abandoned_mark = '-';

/// The server's end of its one connection to the master, which all its threads share.
class MasterChannel {
public:
    /// Nothing once the master has gone.
    static std::optional<std::string> read_line();

    /// Blocks until the master replies. The status is `no_master` if it does not within `timeout`. Once
    /// `is_abandoned` says so, the master is told that it may drop the request.
    control::Reply ask(
        control::Request request, Seconds timeout,
        const std::function<bool()>& is_abandoned = [] { return false; });
    /// Tells the master that the server is up, and passes on its replies until it has gone.
    void run();

private:
    void send_line(const std::string& line);

    std::mutex write_mutex_;
    std::mutex waiting_mutex_;
    std::uint64_t last_request_id_ = 0;
    std::map<std::string, std::promise<control::Reply>> waiting_;
};

} // namespace drover::web
