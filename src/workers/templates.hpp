#pragma once

#include "bridge/channel.hpp"
#include "bridge/channel_registry.hpp"
#include "os/processes/child.hpp"
#include "os/processes/process.hpp"
#include "policy/workers/templates.hpp"
#include "workers/output/shared_outputs.hpp"

namespace drover::workers {

/// The PHP processes that workers are forked from: at most one for each generation of an app, started when
/// needed.
class Templates {
public:
    struct ForkRequest {
        std::string worker_token;
        std::vector<std::string> arguments;
        std::function<void()> on_failure; ///< The worker will not be forked after all.
    };

    /// What has become of a template's opcache.
    enum class Fault { locked, reset, full };

    Templates(const policy::Host& host, telemetry::EventLog& events, os::Reaper& reaper,
              bridge::ChannelRegistry& channels, SharedOutputs& outputs, std::string bridge_script);

    /// Returns the template's token, or nothing if the worker has to start the plain way. Throws
    /// std::system_error.
    std::string fork(const std::string& app, const policy::Generation& generation,
                     const ForkRequest& request);
    /// Whether a template is there already, whose forks can take an output of their own.
    [[nodiscard]] bool is_ready_for_run(const std::string& app, int generation) const;
    /// Ends the request, and gives the process. Nothing if `pid` cannot be a new fork.
    std::optional<os::Process> accept_fork(const std::string& template_token, const std::string& worker_token,
                                           pid_t pid);
    /// The worker is no longer wanted.
    void forget_request(const std::string& template_token, const std::string& worker_token);

    /// Workers that were forked from it run on, undisturbed.
    void replace(const std::string& template_token, Fault fault);
    void drop_all();
    /// Drops templates that are outdated, unused or silent.
    void review(Seconds now);

    [[nodiscard]] std::optional<pid_t> pid_of(const policy::App& app) const;
    /// Why this app's workers start the plain way, if they do.
    [[nodiscard]] std::string obstacle(const policy::App& app) const;

private:
    using Key = std::pair<std::string, int>; ///< App and generation.
    struct PendingFork {
        std::string order;
        Seconds asked = 0;
        std::function<void()> on_failure;
    };
    struct Template {
        std::string token;
        policy::TemplateState state;
        config::Launch launch;
        std::unique_ptr<os::Child> child;
        bridge::ChannelRegistry::Registration awaited;
        std::unique_ptr<bridge::Channel> channel;
        bool asks_for_socket = false;
        bool ready = false;
        std::map<std::string, PendingFork> forks; ///< By the worker's token.

        [[nodiscard]] Key key() const { return {state.app, state.generation}; }
    };
    /// What outlasts one generation's template.
    struct History {
        std::string obstacle;
        Seconds obstacle_until = long_ago;
        Seconds replaced_as_full = long_ago;
        bool needs_socket = false;
    };

    Template& find_or_start(const std::string& app, const policy::Generation& generation);
    void start(Template& entry);
    bool attach(Template& entry, const bridge::IncomingChannel& incoming);
    /// Each returns false if the channel is to be closed.
    bool handle(Template& entry, const bridge::TemplateReady& message);
    bool handle(Template& entry, const bridge::NeedsSocket& message);
    bool handle(Template& entry, const bridge::ForkFailed& message);
    void channel_ended(Template& entry);
    void exited(const std::string& token, const os::Exit& exit);

    void review(Template& entry, Seconds now);
    void start_plain_for(const Key& key, const std::string& obstacle, Seconds span);
    /// `why` is logged, unless it is empty.
    void drop(Template& entry, const std::string& why);
    [[nodiscard]] std::string token_of(const Key& key) const;

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Reaper& reaper_;
    bridge::ChannelRegistry& channels_;
    SharedOutputs& outputs_;
    std::string bridge_script_;
    std::map<std::string, Template> templates_; ///< By token.
    std::map<Key, History> history_;
};

} // namespace drover::workers
