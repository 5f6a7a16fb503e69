#pragma once

#include <list>

#include "policy/workers/leftovers.hpp"
#include "workers/subprocesses/process_table.hpp"

namespace drover::workers {

/// What finished jobs have left running, once their worker has left in good order. When those processes have
/// gone idle, this does what a terminal that closes would: it sends HUP, which `nohup` has a process ignore.
class Leftovers {
public:
    Leftovers(telemetry::EventLog& events, os::Ticker& ticker) : events_(events), ticker_(ticker) {}

    void add(const WorkerProcess& worker, bool saw_it_end, Seconds now);
    void review(Seconds now);

private:
    struct Entry {
        WorkerInfo worker;
        bool saw_it_end = false;
        Origin origin;
        policy::LeftoverWatch watch;
    };

    /// True if it needs no further look.
    bool look(Entry& entry, ProcessTable& table, Seconds now);

    telemetry::EventLog& events_;
    os::Ticker& ticker_;
    std::list<Entry> entries_;
};

} // namespace drover::workers
