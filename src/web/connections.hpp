#pragma once

// Which connections the web server ends, so that slow clients cannot keep others out. No I/O, and time is an
// argument.

#include <map>
#include <optional>
#include <vector>

#include "base/units.hpp"

namespace drover::web {

class Connections {
public:
    /// The socket's descriptor.
    using Id = int;

    static constexpr std::size_t limit = 64;
    /// The other connections are left to health checks, and to requests that need no master.
    static constexpr std::size_t command_limit = 48;
    /// For a whole request to arrive, from the connection's start or the end of its last answer.
    static constexpr Seconds request_time = 10;
    static constexpr Seconds answer_time = 60;
    /// A connection never has to make room before this age, so a health check has time to send its request.
    static constexpr Seconds least_time = 1;

    void opened(Id id, Seconds now) { open_[id] = {now, now + request_time}; }
    void closed(Id id) { open_.erase(id); }
    [[nodiscard]] bool empty() const { return open_.empty(); }

    /// Its request is whole. From here until answering(), it has no deadline and keeps its place.
    void handling(Id id) { set_deadline(id, std::nullopt); }
    /// False if too many commands wait for the master already.
    bool may_wait_for_master(Id id);
    void answering(Id id, Seconds now) { set_deadline(id, now + answer_time); }
    void answered(Id id, Seconds now) { set_deadline(id, now + request_time); }

    /// Those whose time is up and, above the limit, those whose time would be up first. Each is returned
    /// once.
    std::vector<Id> take_those_to_end(Seconds now);

private:
    struct Connection {
        Seconds opened = 0;
        std::optional<Seconds> deadline;
        bool waits_for_master = false;
    };

    void set_deadline(Id id, std::optional<Seconds> deadline);

    std::map<Id, Connection> open_;
};

} // namespace drover::web
