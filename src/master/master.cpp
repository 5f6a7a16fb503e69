#include "master/master.hpp"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>

#include "config/secrets.hpp"
#include "master/snapshot.hpp"
#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/processes/spawn.hpp"
#include "os/sockets/unix_socket.hpp"
#include "policy/configure.hpp"
#include "policy/deploy/symlink.hpp"
#include "policy/plan.hpp"

namespace drover::master {
namespace {

constexpr Seconds busy_tick = 0.1;
constexpr Seconds quiet_tick = 1;
constexpr Seconds asleep_tick = 5;
constexpr Seconds shortest_stall = 0.5;
/// How long a stop waits for a broker to take back the jobs that it has killed.
constexpr Seconds hand_back_patience = 3;

/// With no worker and no job, all news comes as an event, unless a symlink is to be watched.
bool is_asleep(const policy::Host& host) {
    return std::ranges::all_of(host.apps, [](const auto& entry) {
        const policy::App& app = entry.second;
        return !app.config.follow_symlink && app.refusal.generation == 0 &&
               std::ranges::all_of(app.pools, [](const auto& pool) {
                   return pool.second.workers.empty() && !pool.second.is_paused();
               });
    });
}

/// Takes on a descriptor of the handover, which may be -1.
os::Fd inherit(int fd) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return os::Fd(fd);
}

} // namespace

Master::Master(const Settings& settings, os::Fd lock, os::Fd listener)
    : parts_(settings, std::move(lock),
             [this](const auto& request, auto answer) {
                 commands_.ask({geteuid(), std::move(answer)}, request);
             }),
      commands_(parts_, notifier_),
      server_(
          context_.loop, listener ? std::move(listener) : os::listen_at(settings.socket),
          [this](uid_t uid) { return commands_.may_connect(uid); },
          [this](const auto& caller, const auto& request) { handle(caller, request); }),
      planner_(context_.loop, [this] { tick(); }), cores_(context_.machine.cores()) {
    context_.plan_within = [this](Seconds delay) { plan_within(delay); };
    parts_.crew.on_stranger = [this](pid_t pid, int status) {
        parts_.brokers.probes().reaped(pid, status);
        parts_.programs.reaped(pid, status);
        if (const auto errand = context_.on_exit.extract(pid))
            errand.mapped()(status);
        if (upgrade_)
            upgrade_->reaped(pid, status);
    };
    os::raise_descriptor_limit();
    os::check(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
    watch_signals();
}

Master::Master(const Settings& settings, const config::Config& config) : Master(settings, {}, {}) {
    parts_.pauses.load();
    commands_.configure(config);
    context_.note(
        Level::info,
        fmt::format("Drover {} runs as pid {}, and listens at {}", DROVER_VERSION, getpid(), settings.socket),
        telemetry::Topic::command);
    policy::each_pool(context_.host, [&](policy::App& app, policy::Pool& pool) {
        if (pool.paused)
            context_.note(Level::warning, {&app, &pool}, "stays paused until `drover resume`");
    });
    parts_.crew.adopt_survivors();
    parts_.programs.adopt_survivors();
}

Master::Master(const Handover& handover)
    : Master(handover.settings, inherit(handover.lock), inherit(handover.listener)) {
    context_.host = handover.host;
    context_.log.configure(handover.log);
    context_.figures = handover.figures;
    parts_.fleets.restore(handover.fleets);
    parts_.monitor.settings = handover.alert_settings;
    parts_.monitor.alerts = handover.alerts;
    parts_.dashboard.own_token = handover.http_token;
    parts_.dashboard.configure(handover.http, inherit(handover.http_listener));
    parts_.programs.state = handover.programs;
    if (handover.secrets)
        context_.secrets = *handover.secrets;
    else
        learn_from_file();
    for (const auto& each : handover.program_processes)
        parts_.programs.adopt(each.facts, inherit(each.output)).lines.add(each.unfinished_line);
    parts_.pauses.names = handover.paused;
    parts_.brokers.restore(handover.brokers);
    for (const auto& [fd, app] : handover.shared_outputs)
        parts_.crew.templates().add_output(inherit(fd), app);
    for (const auto& worker : handover.workers) {
        policy::App& app = context_.host.apps.at(worker.app);
        policy::Pool& pool = app.pools.at(worker.pool);
        auto channel = worker.channel < 0
                           ? nullptr
                           : std::make_unique<os::Stream>(context_.loop, inherit(worker.channel), nullptr,
                                                          worker.unread);
        parts_.crew.adopt(worker.facts, {&app, &pool, &pool.workers.at(worker.id)}, std::move(channel),
                          inherit(worker.output), worker.unfinished_line);
    }
}

/// After an upgrade from a version that withheld no variable and checked no release. It holds for each
/// process that starts from now on.
void Master::learn_from_file() {
    auto file = context_.settings.load().config;
    config::withhold_secrets(file, context_.secrets);
    const auto withhold = [&](auto& start) {
        start.withheld = config::withheld_from(start.user, context_.secrets);
    };
    for (auto& [name, app] : context_.host.apps) {
        withhold(app.config.launch);
        withhold(app.current.launch);
        const auto in_file = std::ranges::find(file.apps, name, &config::App::name);
        app.config.names_user = in_file == file.apps.end() || in_file->names_user;
    }
    for (auto& [name, program] : parts_.programs.state) {
        withhold(program.config.invocation);
        if (program.pending)
            withhold(*program.pending);
    }
}

void Master::watch_signals() {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    signals_.emplace_back(context_.loop, SIGUSR1, [this] { context_.log.reopen(); });
    signals_.emplace_back(context_.loop, SIGCHLD, [this] { parts_.crew.reap(); });
    for (const auto& [number, command] : {std::pair{SIGTERM, "stop"},
                                          {SIGINT, "stop"},
                                          {SIGQUIT, "stop"},
                                          {SIGHUP, "reload"},
                                          {SIGUSR2, "restart"}}) {
        // Nobody waits for the answer, which is in the log.
        signals_.emplace_back(
            context_.loop, number, [this, request = control::Request{.command = command, .all = true}] {
                commands_.ask({geteuid(), [](const auto&) {}, [] { return false; }}, request);
            });
    }
}

void Master::handle(const control::Caller& caller, const control::Request& request) {
    if (request.command == "attach") {
        if (!parts_.crew.attach(server_, caller, request) &&
            !parts_.brokers.probes().attach(server_, caller, request.target))
            server_.reply(caller, {control::failed, "no such worker is awaited"});
    } else if (request.command != "upgrade" || !is_admin(caller.peer.uid)) {
        commands_.ask({caller.peer.uid, [this, caller](const auto& reply) { server_.reply(caller, reply); },
                       [this, caller] { return server_.is_connected(caller); }},
                      request);
    } else if (upgrade_) {
        server_.reply(caller, {control::failed, "an upgrade is already under way"});
    } else {
        upgrade_.emplace(parts_, commands_, server_, caller,
                         request.target.empty() ? context_.settings.binary : request.target);
        context_.plan_now();
    }
}

void Master::run() {
    os::mask_all_signals(SIG_UNBLOCK);
    parts_.crew.reap();
    notifier_.ready();
    context_.plan_now();
    context_.loop.run();
    // Without the watches a late signal would end us by its default action.
    os::mask_all_signals(SIG_BLOCK);
}

control::Reply Master::run_only(const control::Request& request) {
    control::Reply reply;
    const auto answer = [&](const control::Reply& given) {
        reply = given;
        context_.host.stopping = true;
        context_.plan_now();
    };
    commands_.ask({geteuid(), answer}, request);
    run();
    return reply;
}

void Master::pause_all() {
    for (const auto& [name, app] : context_.host.apps)
        parts_.pauses.set(app, nullptr, true);
    parts_.pauses.apply(context_.host);
}

void Master::plan_within(Seconds delay) {
    // libuv would run a timer that is due at once again before it has polled anything.
    const Seconds rest = rest_until_ - os::now();
    planner_.within(std::max({delay, rest > 0.001 ? rest : 0, in_tick_ ? 0.001 : 0}));
}

/// After a stall, what the policy knows of workers is old, and they must not be killed for it.
void Master::notice_stall() {
    const Seconds now = os::now();
    if (now - tick_due_ < shortest_stall)
        return;
    context_.host.stalled_from = tick_due_;
    context_.host.stalled_until = now;
    parts_.crew.drain_channels();
}

void Master::tick() {
    if (stopped_)
        return;
    in_tick_ = true;
    const Seconds now = os::now();
    auto& host = context_.host;
    parts_.crew.review(now);
    if (now - symlinks_read_ >= 0.5) {
        symlinks_read_ = now;
        for (auto& [name, app] : host.apps)
            follow_symlink(app, now);
    }
    parts_.fleets.prepare(now);
    notice_stall();
    const Seconds planning_began = os::now();
    const int boots_at_once = upgrade_ && upgrade_->holds_starts() ? 0 : cores_;
    const auto orders = policy::plan(host, {boots_at_once, [this] { return context_.machine.free_memory(); }},
                                     planning_began);
    // However large the host, planning takes no more than a fifth of the time.
    rest_until_ = os::now() + std::min(4 * (os::now() - planning_began), busy_tick);
    context_.write_events();
    parts_.crew.carry_out(orders);
    parts_.programs.review(now);
    context_.write_events();
    parts_.fleets.review(now);
    parts_.monitor.review(now);
    parts_.clerks.review(now);
    commands_.answer_waiters();
    parts_.brokers.review(now);
    if (upgrade_ && !upgrade_->advance(now))
        upgrade_.reset();
    if (notifier_.active())
        notifier_.beat(status_line(host), now);
    if (host.stopping && parts_.crew.workers().empty() && parts_.programs.running().empty() &&
        (host.stopping_now || !parts_.clerks.is_writing()))
        finish_stopping(now);
    const Seconds sleep = longest_sleep();
    plan_within(sleep);
    tick_due_ = planning_began + sleep;
    in_tick_ = false;
}

Seconds Master::longest_sleep() const {
    if (commands_.has_waiters())
        return 0.02;
    const auto& host = context_.host;
    Seconds sleep = busy_tick;
    if (policy::is_quiet(host))
        sleep = is_asleep(host) && parts_.monitor.alerts.empty() ? asleep_tick : quiet_tick;
    return std::min(sleep, notifier_.interval());
}

void Master::finish_stopping(Seconds now) {
    empty_since_ = empty_since_.value_or(now);
    const bool is_sending = !parts_.fleets.leave() ||
                            parts_.brokers.is_handing_back(now, hand_back_patience) ||
                            parts_.monitor.is_sending();
    if ((is_sending || parts_.crew.reservations().is_handing_back(now, hand_back_patience)) &&
        now - *empty_since_ < hand_back_patience)
        return plan_within(0.005);
    parts_.crew.reservations().drop_all();
    if (!parts_.brokers.close() || !parts_.crew.clear_up(now))
        return plan_within(0.005);
    stopped_ = true;
    context_.runtime.release();
    context_.note(Level::info, "stopped");
    commands_.answer_all();
    context_.loop.stop();
}

} // namespace drover::master
