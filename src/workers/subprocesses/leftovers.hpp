#pragma once

#include <list>

#include "workers/subprocesses/process_table.hpp"

namespace drover::master {

/// What finished jobs have left running, once their worker has left in good order.
///
/// A forgotten browser and a task that was meant to go on look alike, so this does what a terminal that
/// closes would, and only to processes that have gone idle: it sends HUP, which `nohup` has a process ignore.
class Leftovers {
public:
    explicit Leftovers(Context& context) : context_(context) {}

    void add(const WorkerProcess& worker, Seconds now);
    void review(Seconds now);

private:
    struct Entry {
        WorkerFacts worker;
        bool saw_it_end = false;
        telemetry::Event label;
        Seconds timeout = 0;
        Seconds look_at = 0;
        std::optional<Seconds> cpu_time; ///< Of all its processes, at the last look.
    };

    /// True if it needs no further look.
    bool look(Entry& entry, ProcessTable& table, Seconds now);

    Context& context_;
    std::list<Entry> entries_;
};

} // namespace drover::master
