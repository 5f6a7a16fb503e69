#pragma once

#include <map>
#include <memory>

#include "master/context.hpp"
#include "queues/client.hpp"

namespace drover::master {

/// An app's name and a pool's. Pools come and go, so they are looked up each time.
using PoolName = std::pair<std::string, std::string>;

/// Without a worker; empty if there is no such pool.
policy::Post find_pool(policy::Host& host, const PoolName& name);

/// Turns what one broker shows into reports for the pools that serve it.
class Link {
public:
    using Open = std::function<std::unique_ptr<queues::Source>(const queues::Source::Handlers&)>;

    Link(Context& context, std::string label, const Open& open);

    /// Each pool comes with the broker as it knows it.
    void watch(const std::vector<std::pair<PoolName, queues::Broker>>& pools);
    /// Lets go of found queues that have long been empty.
    void review(Seconds now);

    queues::Source& source() { return *source_; }
    /// Empty if all is well for this pool.
    [[nodiscard]] std::string problem(const PoolName& pool) const;
    [[nodiscard]] Seconds down_for(Seconds now) const { return error_.empty() ? 0 : now - down_since_; }
    [[nodiscard]] int connections() const { return connections_; }

private:
    struct Watcher {
        PoolName pool;
        std::string queue;
        bool found = false;
    };

    template <class Visit>
    void each_watcher(const std::string& key, Visit visit);
    void up();
    void down(const std::string& why);
    void record(const std::string& key, const queues::Reading& reading);
    void refused(const std::string& key, const std::string& why);
    void reservation_refused(const std::string& why);
    void recovered();
    void found(const std::string& key);
    void serve_unread(const std::string& key);
    bool follow(const std::string& key);

    Context& context_;
    std::string label_;
    std::unique_ptr<queues::Source> source_;
    std::vector<PoolName> pools_;
    std::multimap<std::string, Watcher> watchers_;                     ///< By key.
    std::map<PoolName, std::string> searchers_;                        ///< With their key prefix.
    std::map<std::string, Seconds> found_;                             ///< When each key last held a job.
    std::map<PoolName, std::pair<std::string, std::string>> refusals_; ///< One key of the pool, and why.
    std::string error_;
    Seconds down_since_ = 0;
    std::string reservation_error_;
    Seconds reservation_refused_at_ = long_ago;
    Seconds reviewed_at_ = long_ago;
    int connections_ = 0;
};

} // namespace drover::master
