// Random lives of a host. DROVER_SEEDS=N sets how many; DROVER_SEED=N replays one and prints each step.

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <doctest/doctest.h>

#include "policy/deploy/rollback.hpp"
#include "policy/deploy/rollout.hpp"
#include "policy/deploy/watch.hpp"
#include "policy/simulation/world.hpp"

using namespace drover;
using namespace drover::test;

namespace {

class Simulation {
public:
    Simulation(unsigned seed, bool trace) : world_(seed) { world_.trace = trace; }

    void run() {
        world_.cores = world_.pick(1, 4);
        world_.boot_time = world_.uniform(0.03, 1.2);
        world_.latency = world_.uniform(0.001, 0.015);
        world_.leak_per_job = chance(0.2) ? world_.pick(5, 60) * megabyte : 0;
        if (chance(0.2))
            world_.after_jobs = {10 * megabyte, 80 * megabyte, 70 * megabyte};
        world_.announces_jobs = chance(0.5);
        config_ = host_of({});
        if (chance(0.4))
            add_brakes();
        for (int n = world_.pick(1, 3); n > 0; --n)
            add_pool();
        resize_host();
        config_.apps[0].follow_symlink = chance(0.2);
        world_.link = "/v1";
        world_.load(config_);
        for (int i = 0; i < 24; ++i) {
            if (chance(0.6))
                arrive();
            // Some faults land while the last arrivals are being popped.
            world_.run(world_.uniform(0, 0.1));
            if (chance(0.5))
                disturb();
            if (has_brakes_ && chance(0.3))
                use_brakes();
            world_.run(world_.uniform(0, 0.8));
        }
        recover();
        if (chance(0.3))
            restart_through_artisan();
        stop();
    }

private:
    bool chance(double odds) { return world_.uniform(0, 1) < odds; }

    template <class List>
    auto& one_of(List& list) {
        return *std::next(list.begin(), world_.pick(0, static_cast<int>(list.size()) - 1));
    }

    std::vector<config::Pool>& pools() { return config_.apps[0].pools; }

    static void require(bool holds, const char* promise) {
        if (!holds)
            throw std::logic_error(promise);
    }

    config::Pool random_pool(const std::string& name) {
        auto pool = pool_of(name + "1", 0, world_.pick(1, 5), name);
        pool.min_workers = world_.pick(0, std::min(2, pool.max_workers));
        pool.balance =
            chance(0.6) ? config::Balance::automatic : static_cast<config::Balance>(world_.pick(1, 2));
        for (const char* suffix : {"2", "3"}) {
            if (chance(0.5))
                pool.queues.push_back({name + suffix});
        }
        for (auto& queue : pool.queues) {
            if (pool.balance != config::Balance::priority && chance(0.5))
                queue = {queue.name, world_.pick(1, 4), chance(0.2) ? 1 : 0, world_.pick(1, 3)};
        }
        if (pool.balance == config::Balance::automatic && chance(0.3))
            pool.queues.push_back({name + "-*", 1, 0, world_.pick(1, 3)});
        pool.queues[0].rate = queue_rate_;
        pool.idle_timeout = world_.pick(0, 6);
        pool.max_jobs = chance(0.3) ? world_.pick(1, 8) : 0;
        pool.max_time = chance(0.2) ? world_.uniform(0.5, 8) : 0;
        pool.stop_timeout = chance(0.15) ? 1 : 0;
        pool.kill_grace = 1;
        pool.work.timeout = 7;
        pool.work.sleep = chance(0.7) ? 3 : 1;
        return pool;
    }

    void add_brakes() {
        has_brakes_ = true;
        auto& app = config_.apps[0];
        app.breaker = {.enabled = chance(0.7), .failures = world_.pick(1, 4), .max_retry = 2};
        if (chance(0.5))
            app.jobs.push_back({.pattern = "Mail*", .rate = {world_.pick(2, 6), world_.uniform(0.3, 1.5)}});
        if (chance(0.5))
            app.jobs.push_back({.pattern = chance(0.5) ? "Charge" : "*", .max_running = world_.pick(2, 3)});
        if (chance(0.3))
            queue_rate_ = {world_.pick(3, 8), world_.uniform(0.3, 1)};
        if (chance(0.1))
            world_.hold_support = policy::HoldSupport::queues;
        world_.fails = [this](const ModelJob& job) {
            return failing_.contains(job.job_class) || failing_.contains(job.release);
        };
    }

    void use_brakes() {
        const int kind = world_.pick(0, 7);
        world_.say("brake " + std::to_string(kind));
        policy::App& app = world_.app();
        const policy::Disk disk{.has_artisan = [](const std::string&) { return true; }};
        if (kind == 0) {
            world_.hold({.job_class = one_of(classes_)});
        } else if (kind == 1) {
            world_.hold(
                {.queue = one_of(one_of(pools()).queues).name, .job_class = chance(0.3) ? "Mail*" : ""});
        } else if (kind == 2) {
            end_holds();
        } else if (kind == 3) {
            failing_ = {one_of(classes_)};
        } else if (kind == 4) {
            failing_.clear();
        } else if (kind == 5 && policy::obstacle_to_rollback(app, disk).empty()) {
            policy::request_rollback(app, std::string(app.releases.earlier.back()), world_.link);
        } else if (!policy::has_watch(app)) {
            turn_link();
            if (chance(0.6))
                failing_.insert(world_.link);
            policy::request_watched_deploy(app, world_.link, world_.uniform(1, 5), world_.now);
        }
        world_.plan();
    }

    void end_holds() {
        world_.end_hold({.queue = "*"});
        world_.end_hold({.job_class = "*"});
    }

    void add_pool() { pools().push_back(random_pool(std::string(1, next_name_++))); }
    void resize_host() { config_.max_workers = chance(0.5) ? world_.pick(1, 6) : config::worker_limit; }

    void arrive() {
        auto queue = one_of(one_of(pools()).queues).name;
        if (queue.ends_with('*'))
            queue.back() = static_cast<char>(world_.pick('1', '4'));
        world_.say("jobs arrive in " + queue);
        if (chance(0.02))
            world_.push(queue, 1, for_ever);
        else if (chance(0.2))
            world_.push(queue, 1, world_.uniform(1, 6), chance(0.3));
        for (int n = world_.pick(0, 6); n > 0; --n)
            world_.push(queue, 1, world_.uniform(0.001, chance(0.5) ? 0.03 : 0.5), chance(0.3));
        for (int n = has_brakes_ ? world_.pick(0, 8) : 0; n > 0; --n)
            world_.push_class(one_of(classes_), 1, world_.uniform(0.001, 0.2), queue);
    }

    void reload() {
        auto& pool = one_of(pools());
        const int kind = world_.pick(0, 6);
        if (kind == 0)
            resize_host();
        else if (kind == 1)
            pool.max_jobs = world_.pick(0, 20);
        else if (kind == 2)
            config_.apps[0].launch.env["N"] += "x";
        else if (kind == 3 && pools().size() > 1)
            pools().erase(pools().begin());
        else if (kind == 4 && pools().size() < 3)
            add_pool();
        else
            pool = random_pool(pool.name);
        world_.load(config_);
    }

    void turn_link() { world_.link = "/v" + std::to_string(++release_); }

    void deploy() {
        if (chance(0.7))
            turn_link();
        if (chance(0.3))
            world_.broken.insert(world_.link);
        if (chance(0.6))
            world_.deploy(world_.link);
        else if (chance(0.7))
            world_.queue_restart();
    }

    void disturb() {
        auto& pool = world_.pool(one_of(pools()).name);
        auto workers = world_.workers();
        const int kind = world_.pick(0, 12);
        world_.say("disturbance " + std::to_string(kind));
        if (kind <= 1 && !workers.empty()) {
            world_.crash(one_of(workers));
        } else if (kind <= 3) {
            reload();
        } else if (kind <= 5) {
            deploy();
        } else if (kind == 6) {
            const int most = world_.pick(0, 5);
            policy::scale(pool, world_.pick(0, most), most);
        } else if (kind == 7) {
            pool.paused = !pool.paused;
        } else if (kind == 8) {
            world_.set_broker(chance(0.5));
        } else if (kind == 9) {
            world_.maintenance = chance(0.3);
            world_.paused = {chance(0.5) ? pool.config.name + "1" : ""};
        } else if (kind == 10) {
            world_.free_memory = chance(0.4) ? megabyte : 8192 * megabyte;
        } else if (kind == 11) {
            // A handover takes as long as a whole life does.
            if (chance(0.2))
                world_.upgrade();
        } else if (chance(0.5)) {
            world_.broken.insert(world_.app().current.launch.directory);
        } else {
            world_.broken.clear();
        }
        world_.plan();
    }

    bool is_settled() {
        for (const auto& pool : pools()) {
            for (const auto& queue : pool.queues) {
                for (const char tenant : {'*', '1', '2', '3', '4'}) {
                    auto name = queue.name;
                    std::ranges::replace(name, '*', tenant);
                    if (world_.waiting(name) + world_.held(name) > 0)
                        return false;
                }
            }
        }
        const auto& app = world_.app();
        return world_.running() == 0 && !app.is_deploying() && !policy::has_watch(app) &&
               policy::old_workers(app, app.current.id, true) == 0;
    }

    void recover() {
        world_.say("the faults end");
        failing_.clear();
        end_holds();
        world_.broken.clear();
        world_.maintenance = false;
        world_.paused.clear();
        world_.set_broker(true);
        for (auto& entry : world_.app().pools)
            entry.second.paused = false;
        world_.load(config_);
        if (chance(0.2)) {
            world_.say("the running release is deleted, and nobody asks for a deploy");
            world_.deleted.insert(world_.app().current.launch.directory);
            turn_link();
        }
        settle();
    }

    void settle() {
        require(world_.run_until([&] { return is_settled(); }, 300), "work is left undone");
        require(world_.finished + world_.unfinished() == world_.pushed, "a job is lost or doubled");
    }

    void restart_through_artisan() {
        world_.say("queue:restart");
        turn_link();
        world_.queue_restart();
        const Seconds restarted_at = world_.now;
        // Only a worker can see the stamp, so one is needed.
        world_.push(pools()[0].queues[0].name, 1, 1);
        // A worker that was already in its pop takes that job, and looks at the stamp only afterwards.
        const auto is_deployed = [&] { return world_.app().current.launch.directory == world_.link; };
        require(world_.run_until(is_deployed, 300), "queue:restart deploys nothing");
        settle();
        for (const auto& [name, pool] : world_.app().pools) {
            for (const auto& [id, worker] : pool.workers)
                require(worker.born >= restarted_at, "a worker outlives queue:restart");
        }
    }

    void stop() {
        arrive();
        if (chance(0.3))
            world_.deploy("/last");
        world_.run(world_.uniform(0, 1));
        world_.say("stop");
        world_.host.stopping = true;
        world_.host.stopping_now = chance(0.2);
        world_.plan();
        require(world_.run_until([&] { return world_.workers().empty(); }, 10), "the stop leaves a worker");
        for (const auto& entry : world_.app().pools)
            require(entry.second.workers.empty(), "the policy counts a worker that is gone");
    }

    World world_;
    config::Config config_;
    char next_name_ = 'a';
    int release_ = 1;
    bool has_brakes_ = false;
    config::Rate queue_rate_; ///< For each pool's first queue.
    std::vector<std::string> classes_{"Charge", "MailA", "MailB"};
    std::set<std::string> failing_; ///< Classes and releases.
};

unsigned from_environment(const char* name, unsigned otherwise) {
    const char* text = std::getenv(name);
    return text ? static_cast<unsigned>(std::stoul(text)) : otherwise;
}

} // namespace

TEST_CASE("simulation: the promises hold through random faults") {
    const bool replay = std::getenv("DROVER_SEED") != nullptr;
    const unsigned first = from_environment("DROVER_SEED", 1);
    const unsigned count = replay ? 1 : from_environment("DROVER_SEEDS", 2000);
    int failures = 0;
    for (unsigned seed = first; seed - first < count && failures < 10; ++seed) {
        std::string broken;
        try {
            Simulation(seed, replay).run();
        } catch (const std::exception& error) {
            broken = error.what();
            ++failures;
        }
        CHECK_MESSAGE(broken.empty(), "DROVER_SEED=", seed, ": ", broken);
    }
}
