// The wiring: how the components are made, configured and handed over. tick.cpp has what they then do.

#include "master/master.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>
#include <sys/prctl.h>

#include "control/client.hpp"
#include "master/commands/commands.hpp"
#include "os/files.hpp"
#include "os/sockets/unix_socket.hpp"
#include "policy/plan.hpp"

namespace drover::master {

Master::Master(const Settings& settings, os::Fd lock, os::Fd listener)
    : settings_(settings), state_files_(settings.state_directory, settings.socket),
      runtime_(settings.socket, settings.socket == control::default_socket(), std::move(lock)),
      ticker_(loop_, [this] { tick(); }),
      reaper_(loop_, [this] { ticker_.tick_now(); }), host_{.started = settings.started},
      log_(settings.quiet ? STDERR_FILENO : STDOUT_FILENO, settings.quiet), events_(host_, log_, statistics_),
      sampler_(host_, statistics_), pauses_(host_, state_files_), releases_(host_, events_, state_files_),
      history_(host_, statistics_, events_, ticker_, reaper_, state_files_), searches_(history_, reaper_),
      brokers_(
          host_, events_, ticker_, [this](const auto& orders) { workers_.wake(orders); }, reaper_, channels_,
          runtime_.bridge_script()),
      workers_(host_, events_, statistics_, std::bind_front(&jobs::Recorder::record, &history_), ticker_,
               reaper_, runtime_, channels_, brokers_, machine_.cgroup()),
      programs_(host_, events_, ticker_, reaper_, runtime_),
      store_requests_(host_, events_, ticker_, reaper_, runtime_.bridge_script()),
      fleets_(host_, brokers_, events_, ticker_, loop_, state_files_),
      scheduler_(host_, events_, ticker_, reaper_, runtime_, state_files_, channels_, workers_.templates(),
                 workers_.shared_outputs(), fleets_, history_),
      alerts_(host_, programs_.state(), scheduler_.state(), statistics_,
              std::bind_front(&queues::Brokers::outage_of, &brokers_), events_, reaper_),
      fleet_commands_(host_, fleets_, ticker_),
      host_jobs_(host_, workers_, runtime_, history_, searches_, store_requests_),
      questions_(fleets_, ticker_, std::bind_front(&HostJobs::ask, &host_jobs_)),
      finder_(host_, host_jobs_, store_requests_, questions_), dispatcher_(host_, ticker_),
      server_(loop_, listener ? std::move(listener) : os::listen_at(settings.socket),
              std::bind_front(&may_connect, std::cref(host_)),
              [this](const auto& caller, const auto& request) {
                  dispatcher_.dispatch(call_on_socket(server_, caller, request));
              }),
      dashboard_(events_, reaper_, state_files_,
                 [this](const auto& request, auto answer, auto is_waiting) {
                     auto call = own_call(request, std::move(answer));
                     call.is_waiting = std::move(is_waiting);
                     dispatcher_.dispatch(call);
                 }),
      snapshots_(host_, workers_, programs_, scheduler_.state(), brokers_, fleets_, alerts_, log_, dashboard_,
                 history_),
      upgrader_(host_, events_, ticker_, reaper_, server_,
                {.activity = [this](Seconds now) { return activity(now); },
                 .save = [this] { return save(); },
                 .end_helpers =
                     [this] {
                         workers_.prepare_upgrade();
                         scheduler_.prepare_upgrade();
                     },
                 .before_exec =
                     [this] {
                         store_requests_.drop_all();
                         searches_.drop_all();
                         log_.flush(0.5);
                     }}),
      cores_(machine_.cores()) {
    add_commands();
    os::raise_descriptor_limit();
    os::check(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
    watch_signals();
}

Master::Master(const Settings& settings, const config::Config& config) : Master(settings, {}, {}) {
    pauses_.load();
    configure(config);
    note(Level::info, fmt::format("Drover {} runs as pid {}, and listens at {}", DROVER_VERSION, getpid(),
                                  settings.socket));
    releases_.load();
    note_lasting_pauses();
    workers_.adopt_survivors();
    programs_.adopt_survivors();
    scheduler_.resume();
}

Master::Master(const Handover& handover)
    : Master(handover.settings, os::inherit(handover.lock), os::inherit(handover.listener)) {
    restore(handover);
}

void Master::add_commands() {
    const Configure apply = [this](config::Config config) { return configure(std::move(config)); };
    add_status_commands(dispatcher_, host_, snapshots_, statistics_, dashboard_);
    add_statistics_commands(dispatcher_, host_, statistics_, sampler_);
    add_logs_command(dispatcher_, host_, programs_, log_);
    add_deploy_commands(dispatcher_, host_, events_, workers_, programs_, scheduler_);
    add_program_commands(dispatcher_, host_, events_, programs_);
    add_scale_command(dispatcher_, host_, events_);
    add_pause_commands(dispatcher_, host_, events_, pauses_);
    add_reload_command(dispatcher_, host_, events_, settings_, notifier_, apply, programs_, dashboard_);
    add_failed_job_commands(dispatcher_, host_, events_, store_requests_);
    add_find_job_commands(dispatcher_, host_, finder_);
    add_change_job_commands(dispatcher_, host_, settings_, events_, store_requests_);
    add_schedule_commands(dispatcher_, host_, events_, scheduler_);
    add_fleet_commands(dispatcher_, host_, fleet_commands_);
    add_lifecycle_commands(dispatcher_, host_, events_, settings_, notifier_, upgrader_);
    add_attach_command(dispatcher_, server_, channels_);
    dispatcher_.require_all_handlers();
}

void Master::watch_signals() {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    signals_.emplace_back(loop_, SIGUSR1, [this] { log_.reopen(); });
    const std::map<int, const char*> commands{
        {SIGTERM, "stop"}, {SIGINT, "stop"}, {SIGQUIT, "stop"}, {SIGHUP, "reload"}, {SIGUSR2, "restart"}};
    for (const auto& [number, command] : commands) {
        // Nobody waits for the answer. What happens is in the log.
        Call call = own_call({.command = command, .all = true}, [](const control::Reply&) {});
        call.is_waiting = [] { return false; };
        signals_.emplace_back(loop_, number, [this, call] { dispatcher_.dispatch(call); });
    }
}

void Master::note_lasting_pauses() {
    pauses_.expire();
    for (const auto ref : policy::pools_of(policy::Ref(host_))) {
        if (policy::is_paused_without_end(pauses_.save().pools, ref.id()))
            events_.add(Level::warning, ref.origin(), "stays paused until `drover resume`");
    }
    for (const auto& [name, app] : host_.apps) {
        for (const policy::Pause& pause : app.holds.pauses)
            events_.add(Level::warning, {name, pause.target.pool}, policy::describe(pause, os::unix_time()),
                        Topic::hold);
    }
}

policy::Changes Master::configure(config::Config config) {
    policy::withhold_secrets(host_, config);
    auto changes = policy::configure(host_, config, os::resolve);
    std::ranges::copy(programs_.configure(config), std::back_inserter(changes.lines));
    const auto log = telemetry::Log::Settings::of(config);
    if (log != log_.settings())
        changes.lines.emplace_back("log: changed");
    log_.configure(log);
    const bool alerts_changed = alerts_.configure(config.alerts);
    if (alerts_changed)
        changes.lines.emplace_back("alerts: changed");
    const bool http_changed = dashboard_.configure(config.http);
    if (http_changed)
        changes.lines.emplace_back("http: changed");
    const bool history_changed = history_.configure(config.history);
    if (history_changed)
        changes.lines.emplace_back("history: changed");
    pauses_.apply();
    brokers_.rewatch();
    return changes;
}

void Master::run() {
    os::mask_all_signals(SIG_UNBLOCK);
    reaper_.reap();
    notifier_.ready();
    ticker_.tick_now();
    loop_.run();
    // The watches are about to go, and a late signal would then end us by its default action.
    os::mask_all_signals(SIG_BLOCK);
}

control::Reply Master::run_only(const control::Request& request) {
    control::Reply reply;
    dispatcher_.dispatch(own_call(request, [&](const control::Reply& given) {
        reply = given;
        policy::request_stop(host_, false);
        ticker_.tick_now();
    }));
    run();
    return reply;
}

void Master::pause_all() {
    for (const auto& [name, app] : host_.apps)
        pauses_.set(app, nullptr, true);
}

policy::Activity Master::activity(Seconds now) const {
    return {.commands_wait = dispatcher_.has_waiting_calls(),
            .other_commands_run =
                store_requests_.is_writing() || workers_.is_cancelling() || fleet_commands_.is_busy(),
            .sends_alert = alerts_.is_sending(),
            .workers_boot_or_end = workers_.has_worker_booting_or_ending(),
            .hands_back_job = brokers_.is_handing_back(now, policy::upgrade_patience) ||
                              workers_.is_handing_back(now, policy::upgrade_patience),
            .scheduler_is_starting = scheduler_.is_starting()};
}

Handover Master::save() const {
    return {.version = DROVER_VERSION,
            .settings = settings_,
            .lock = runtime_.lock(),
            .listener = server_.listener(),
            .descriptor_limit = os::children_descriptor_limit(),
            .host = host_,
            .pauses = pauses_.save(),
            .log = log_.settings(),
            .statistics = statistics_,
            .history = history_.save(),
            .alerts = alerts_.save(),
            .brokers = brokers_.save(),
            .workers = workers_.save(),
            .programs = programs_.save(),
            .fleets = fleets_.save(),
            .scheduler = scheduler_.save(),
            .dashboard = dashboard_.save()};
}

void Master::restore(const Handover& handover) {
    host_ = handover.host;
    pauses_.restore(handover.pauses);
    log_.configure(handover.log);
    statistics_ = handover.statistics;
    history_.restore(handover.history.value_or(jobs::Recorder::Saved{}));
    if (!handover.history)
        history_.configure(settings_.load().config.history);
    alerts_.restore(handover.alerts);
    fleets_.restore(handover.fleets);
    dashboard_.restore(handover.dashboard);
    programs_.restore(handover.programs);
    // Before any probe is made, since that takes its variables from the app.
    if (!handover.has_secrets) {
        const auto file = settings_.load().config;
        policy::adopt_rules_of_file(host_, file);
        programs_.adopt_rules_of_file(file);
    }
    brokers_.restore(handover.brokers);
    workers_.restore(handover.workers);
    scheduler_.restore(handover.scheduler);
}

} // namespace drover::master
