#pragma once

#include <list>

#include "bridge/channel.hpp"
#include "master/context.hpp"
#include "os/processes/process.hpp"
#include "telemetry/log/output_lines.hpp"

namespace drover::master {

/// The PHP processes that workers are forked from: at most one for each generation of an app, started when
/// needed.
class Templates {
public:
    struct Handlers {
        /// This worker will not be forked after all.
        std::function<void(const std::string& token)> unforked;
        /// The lines of the worker that this process is, or belongs to; else null.
        std::function<Lines*(pid_t writer)> lines_of;
    };

    /// Why a template cannot be trusted any longer.
    enum class Fault { poisoned, reset, full };

    Templates(Context& context, Handlers handlers) : context_(context), handlers_(std::move(handlers)) {}

    /// Returns the template's token, or nothing if the worker has to start the plain way. Throws
    /// std::system_error.
    std::string fork(const policy::App& app, const policy::Generation& generation, const std::string& token,
                     const std::vector<std::string>& arguments);
    /// The worker has attached, or is no longer wanted.
    void settle(const std::string& template_token, const std::string& token);

    [[nodiscard]] bool awaits(const std::string& token, uid_t uid) const;
    void attach(const std::string& token, std::unique_ptr<os::Stream> stream);
    void reaped(pid_t pid, int wait_status);
    /// Workers that were forked from it run on, undisturbed.
    void replace(const std::string& template_token, Fault fault);
    void drop_all();
    /// Drops templates that are outdated, unused or silent.
    void review(Seconds now);
    void drain_outputs();
    void each_output(const std::function<void(Output&)>& visit);

    [[nodiscard]] pid_t pid_of(const policy::App& app) const;
    /// Why this app's workers start the plain way, if they do.
    [[nodiscard]] std::string obstacle(const policy::App& app) const;
    [[nodiscard]] bool any_running() const { return !templates_.empty() || !dropped_.empty(); }

    /// For an upgrade: the sockets that workers still write to, and their apps.
    [[nodiscard]] std::vector<std::pair<int, std::string>> outputs() const;
    void add_output(os::Fd fd, const std::string& app);

private:
    using Key = std::pair<std::string, int>; ///< App and generation.
    struct Fork {
        std::string order;
        Seconds asked = 0;
    };
    struct Template {
        Key key;
        config::Launch launch;
        Seconds started = 0;
        pid_t pid = 0;
        bool asks_for_socket = false;
        bool ready = false;
        std::unique_ptr<Channel> channel;
        std::map<std::string, Fork> forks;
        Seconds last_needed = 0;
    };
    struct History {
        std::string obstacle;
        Seconds obstacle_until = long_ago;
        Seconds replaced_as_full = long_ago;
        bool needs_socket = false;
    };
    struct SharedOutput {
        std::string app;
        Lines strays;
        std::unique_ptr<Output> output;
    };

    void start(const std::string& token, Template& entry);
    void kill_process(Template& entry);
    void channel_ended(const std::string& token);
    bool hear(const std::string& token, const bridge::Message& message);
    void block(const Key& key, const std::string& obstacle, Seconds span);
    void drop(const std::string& token, const std::string& why);
    [[nodiscard]] std::string find(const Key& key) const;

    Context& context_;
    Handlers handlers_;
    std::map<std::string, Template> templates_;
    std::map<Key, History> history_;
    std::vector<pid_t> dropped_; ///< Killed, and not yet reaped.
    std::list<SharedOutput> outputs_;
};

} // namespace drover::master
