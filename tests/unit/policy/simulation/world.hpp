#pragma once

// Modelled workers, queues and a master around the real policy, on fake time. Every step checks the promises,
// and a broken one throws.

#include <memory>
#include <random>
#include <set>

#include "policy/configure.hpp"
#include "policy/deploy/upgrade.hpp"
#include "policy/plan.hpp"
#include "policy/scaling/depth.hpp"
#include "policy/workers/idle_memory.hpp"
#include "policy/workers/renewal.hpp"
#include "policy/workers/templates.hpp"

namespace drover::test {

constexpr Seconds for_ever = 1e6;
/// Shorter than many of the modelled jobs.
constexpr Seconds retry_after = 4;

struct ModelJob {
    std::string queue; ///< Queue names are unique across pools.
    Seconds length = 0;
    bool interruptible = false;
    Seconds pushed = 0;
    Seconds started = 0;
    WorkerId worker = 0;
    int generation = 0;
    std::string job_class = "Job";
    int number = 0; ///< Counts the jobs that are pushed.
    int attempts = 0;
    bool was_held = false;
    std::string release;
};

class World {
public:
    explicit World(unsigned seed = 1);

    // What the machine and the app are like. Change them at any time.
    int cores = 4;
    Bytes free_memory = 8192 * megabyte;
    Seconds boot_time = 0.2;
    Seconds latency = 0.002; ///< The longest that a message takes.
    Bytes leak_per_job = 0;
    std::optional<policy::PrivateMemory> after_jobs; ///< What a worker reports a second after its last job.
    bool announces_jobs = false;                     ///< The broker hints at each push ahead of a reading.
    bool maintenance = false;
    std::set<std::string> paused; ///< By `queue:pause`.
    bool depth_readable = true;
    std::set<std::string> broken;  ///< Directories that cannot boot.
    std::set<std::string> deleted; ///< Releases that are gone, and so cannot boot either.
    std::string link;              ///< If set, the release that the app's directory leads to.
    policy::HoldSupport hold_support = policy::HoldSupport::classes;
    std::function<bool(const ModelJob&)> fails = [](const ModelJob&) { return false; };
    bool trace = false;

    // What happened.
    Seconds now = 1000;
    policy::Host host;
    std::vector<ModelJob> started;
    std::vector<Seconds> boots;
    int finished = 0;
    int failed = 0; ///< Of the finished.
    int pushed = 0;
    int recalls = 0;
    int signalled_jobs = 0;
    int upgrades = 0;
    std::map<int, policy::TemplateState> templates; ///< Of "shop", by generation.

    policy::Changes load(const config::Config& config);
    int deploy(const std::string& directory, const std::string& app = "shop");
    /// As `artisan queue:restart` does it: only workers can see that.
    void queue_restart();
    /// As `drover upgrade` does it. At the first moment that allows it, the state goes through a handover.
    void upgrade();
    void push(const std::string& queue, int count, Seconds length, bool interruptible = false);
    void push_class(const std::string& job_class, int count, Seconds length, const std::string& queue = "a");
    /// As `drover pause` and `drover resume` do it, for a queue or a class.
    void hold(const policy::HoldTarget& target);
    void end_hold(const policy::HoldTarget& target);
    void set_broker(bool up);
    void crash(WorkerId id);
    void run(Seconds span);
    /// Returns whether `done` came true within `limit`.
    bool run_until(const std::function<bool()>& done, Seconds limit);
    void plan();

    policy::App& app() { return host.apps.at("shop"); }
    policy::Pool& pool(const std::string& name = "main") { return app().pools.at(name); }
    [[nodiscard]] int waiting(const std::string& queue) const;
    /// The jobs that have been set aside, in one queue or in all.
    [[nodiscard]] int held(const std::string& queue = "") const;
    /// Those that wait, are held or run.
    [[nodiscard]] int unfinished() const;
    [[nodiscard]] int starts_of(const std::string& job_class) const;
    /// In one queue, or in all.
    [[nodiscard]] int running(const std::string& queue = "") const;
    [[nodiscard]] std::vector<WorkerId> workers() const;
    /// How many log lines hold `text`.
    [[nodiscard]] int logged(const std::string& text) const;

    double uniform(double least, double most);
    /// From `least` to `most`, both included.
    int pick(int least, int most);
    void say(const std::string& text) const;

private:
    struct Process;
    using ProcessPtr = std::shared_ptr<Process>;
    struct Cap {
        int limit = config::worker_limit;
        Seconds lowered_at = long_ago;
    };

    // The worker.
    void boot(const policy::Order& order);
    void after(const ProcessPtr& p, Seconds delay, void (World::*step)(const ProcessPtr&));
    void booted(const ProcessPtr& p);
    void gate(const ProcessPtr& p);
    void look_at_stamp(const ProcessPtr& p);
    void pop(const ProcessPtr& p);
    void report_idle(const ProcessPtr& p);
    void start_job(const ProcessPtr& p, const ModelJob& job);
    void finish(const ProcessPtr& p);
    void trim_later(const ProcessPtr& p);
    void leave_lane(const ProcessPtr& p, policy::Reason spent);
    void end(const ProcessPtr& p, bool clean);
    void report(const ProcessPtr& p, const char* name, std::function<bool()> apply);

    // Holds, in the worker and in the broker.
    void ask(const ProcessPtr& p);
    void pop_with_permit(const ProcessPtr& p, const policy::Permit& permit);
    std::optional<ModelJob> pop_past_held(const ProcessPtr& p, const std::string& queue,
                                          const policy::Permit& permit, bool& has_set_aside);
    std::optional<ModelJob> pop_plainly(const std::string& queue);
    /// Gives how many of each class.
    std::map<std::string, int> set_aside(const std::string& queue, const std::vector<std::string>& patterns);
    policy::HeldReport held_report(const std::string& queue, const std::string& job_class);
    void report_held(const ProcessPtr& p, const std::string& queue, const std::string& job_class,
                     int new_jobs);
    std::map<std::string, policy::DepthReading> look_at_queues();

    // The master.
    void carry_out(const policy::Order& order);
    void signal(const ProcessPtr& p, const policy::Order& order);
    void read_depth();
    void report_depth(policy::App& app, policy::Pool& pool,
                      std::map<std::string, policy::DepthReading> readings) const;
    void step(Seconds until);

    // What the master does around each plan.
    [[nodiscard]] policy::Resolver resolver() const;
    void follow_link();
    void renew_reservations();
    void review_templates();
    void advance_upgrade();
    void hand_over();

    // The promises.
    void note_limits();
    void check_start(const Process& p) const;
    void note_holds();
    void check_holds(const Process& p) const;
    void check_signal(const Process& p, const policy::Order& order) const;
    void check_no_gap(const std::vector<policy::Order>& orders) const;
    void check_reservations() const;
    void check_templates() const;
    void require(bool holds, const char* promise) const;

    std::mt19937 random_;
    std::multimap<Seconds, std::function<void()>> agenda_;
    std::map<WorkerId, ProcessPtr> processes_;
    std::map<std::string, std::deque<ModelJob>> queues_;
    std::map<std::string, std::map<std::string, std::deque<ModelJob>>> held_; ///< By queue and class.
    std::vector<policy::Pause> holds_in_effect_; ///< Those for which `pause` has returned.
    std::map<std::string, Cap> caps_;
    std::map<std::string, int> restarted_; ///< The generation for which each app's `restart` has returned.
    Seconds next_tick_ = 0;
    std::string stamp_;
    std::optional<policy::UpgradeTiming> upgrade_;
    bool broker_up_ = true;
    int broker_connections_ = 1;
    Seconds broker_changed_at_ = long_ago;
    bool depth_due_ = false;
};

struct World::Process {
    enum class State { booting, at_gate, popping, sleeping, working, ended };
    struct Message {
        policy::Order::Kind kind = policy::Order::Kind::wake;
        std::vector<std::string> queues;
        int job_limit = 0;
        Bytes memory_limit = 0;
        policy::HoldRules rules;
    };

    policy::WorkerRef ref;
    std::string directory;
    config::WorkOptions work;
    State state = State::booting;
    std::deque<Message> inbox;
    bool admitted = false;
    Message terms; ///< Of the last admission.
    policy::HoldRules rules;
    bool last_job_failed = false;
    ModelJob job;
    Seconds reserved_until = 0;
    policy::Renewals renewals;
    std::string stamp; ///< The last one that it has seen.
    int jobs = 0;
    Bytes memory = 20 * megabyte;
    int timer = 0; ///< Counting up cancels the pending step.
    Seconds last_order = 0;
    Seconds last_report = 0;
};

/// A pool that serves `queues`, given as "high,default".
config::Pool pool_of(const std::string& queues, int min_workers, int max_workers,
                     const std::string& name = "main");

/// The app "shop" in the directory "/v1".
config::Config host_of(std::vector<config::Pool> pools, int max_workers = config::worker_limit);

} // namespace drover::test
