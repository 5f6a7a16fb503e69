#include "queues/probe/probe_client.hpp"

#include <algorithm>
#include <utility>

#include "base/backoff.hpp"
#include "bridge/protocol/orders.hpp"
#include "os/clock.hpp"
#include "policy/workers/hand_back.hpp"

namespace drover::queues {
namespace {

/// After this long without an answer, every queue is served as if its depth were unknown.
constexpr Seconds answer_is_late = 3;
/// After this long, the probe is replaced.
constexpr Seconds answer_is_lost = 10;
/// For each second that a question keeps the broker busy, the probe rests this long.
constexpr double rest_after_read = 4;
constexpr double rest_after_find = 20;
constexpr Seconds retry_delay = 1;
/// After the app was needed, so that it is not booted again and again.
constexpr Seconds keep_app_booted = 120;
constexpr Seconds light_probe_retry = 3600;
/// For one queue in one reading. The bridge stays below it.
constexpr std::size_t held_report_limit = 2000;

} // namespace

bool ProbeClient::ReservationChange::is_obsolete() const {
    return (wanted && !wanted()) || failures * retry_delay >= policy::longest_hand_back;
}

ProbeClient::ProbeClient(const policy::Host& host, telemetry::EventLog& events, os::Reaper& reaper,
                         bridge::ChannelRegistry& channels, ProbePlan plan, Handlers handlers)
    : host_(host), events_(events), reaper_(reaper), channels_(channels), plan_(std::move(plan)),
      handlers_(std::move(handlers)), next_(reaper.loop(), [this] { advance(); }),
      deadline_(reaper.loop(), [this] { overdue(); }) {}

void ProbeClient::watch(const Interest& interest) {
    had_jobs_.clear();
    for (const auto& key : interest.keys)
        had_jobs_[key] = false;
    patterns_.clear();
    for (const auto& entry : interest.patterns)
        patterns_.push_back(entry.second);
    poll_ = interest.poll;
    read_due_ = long_ago;
    find_due_ = long_ago;
    is_first_round_ = true;
    next_.start(0);
}

void ProbeClient::add(const std::string& key) {
    had_jobs_[key] = true;
    recheck(key);
}

void ProbeClient::recheck(const std::string& key) {
    if (const auto queue = had_jobs_.find(key); queue != had_jobs_.end() && queue->second) {
        read_due_ = long_ago;
        next_.start(0);
    }
}

void ProbeClient::renew(const std::string& key, const std::string& ticket, Seconds retry_after,
                        std::function<bool()> wanted) {
    // After half of retry_after the next renewal of this job is in line, and this one is of no use.
    const auto is_current = [wanted = std::move(wanted), until = os::now() + retry_after / 2] {
        return os::now() < until && wanted();
    };
    enqueue({.request = bridge::renew_request(key, ticket, retry_after), .wanted = is_current});
}

void ProbeClient::hand_back(HandBack job) {
    auto request = bridge::hand_back_request(job.key, job.ticket, job.backoff, job.crash);
    enqueue({.request = std::move(request), .job = std::move(job)});
}

std::vector<HandBack> ProbeClient::open_hand_backs() const {
    std::vector<HandBack> jobs;
    for (const auto& change : changes_) {
        if (change.job)
            jobs.push_back(*change.job);
    }
    return jobs;
}

void ProbeClient::start_soon() {
    must_start_ = true;
    next_.start(0);
}

void ProbeClient::enqueue(ReservationChange change) {
    changes_size_ += change.request.size();
    changes_.push_back(std::move(change));
    next_.start(0);
}

bool ProbeClient::is_handing_back() const {
    return std::ranges::any_of(changes_, [](const ReservationChange& change) { return !change.wanted; });
}

void ProbeClient::drop_obsolete_changes() {
    std::erase_if(changes_, [](const ReservationChange& change) { return change.is_obsolete(); });
    changes_size_ = 0;
    for (const auto& change : changes_)
        changes_size_ += change.request.size();
}

void ProbeClient::advance() {
    if (question_ != Question::none)
        return;
    const Seconds now = os::now();
    drop_obsolete_changes();
    if (std::exchange(must_replace_, false))
        process_.reset();
    if (process_ && process_->has_leaked()) {
        events_.add(Level::warning, {plan_.app}, "the probe has leaked memory, and is replaced");
        process_.reset();
    }
    const bool reads_depth = !had_jobs_.empty() && !host_.stopping;
    if (process_)
        return ask_what_is_due(reads_depth, now);
    if (!reads_depth && changes_.empty() && !must_start_)
        return;
    if (now < start_due_)
        return next_.start(start_due_ - now);
    start();
}

void ProbeClient::ask_what_is_due(bool reads_depth, Seconds now) {
    const Seconds never = now + 1e3;
    const auto change = std::ranges::min_element(changes_, {}, &ReservationChange::due);
    const Seconds change_at = change == changes_.end() ? never : change->due;
    const Seconds read_at = reads_depth ? std::max(read_due_, read_allowed_) : never;
    const Seconds find_at = reads_depth && !patterns_.empty() ? find_due_ : never;
    if (change_at <= now) {
        std::iter_swap(change, changes_.begin());
        ask(Question::reservation, changes_.front().request);
    } else if (!light_ && has_read_ && read_error_.empty() && light_due_ <= now) {
        light_due_ = now + keep_app_booted;
        ask(Question::light, bridge::light_settings_request());
    } else if (read_at <= now) {
        ask_depth();
    } else if (find_at <= now) {
        ask(Question::find, bridge::find_request(patterns_));
    } else {
        next_.start(std::min({change_at, read_at, find_at}) - now + 0.001);
    }
}

void ProbeClient::start() {
    const auto on_message =
        bridge::dispatch_to<bridge::ProbeMessage>([this](const auto& message) { return handle(message); });
    try {
        has_read_ = false;
        process_ = std::make_unique<ProbeProcess>(plan_, light_, events_, reaper_, channels_, on_message,
                                                  [this](const auto& how) { lost(how); });
        ask(Question::boot, "");
    } catch (const std::system_error& error) {
        lost(std::string("cannot ") + error.what());
    }
}

void ProbeClient::ask(Question question, const std::string& request) {
    question_ = question;
    asked_at_ = os::now();
    is_late_ = false;
    deadline_.start(answer_is_late + (question == Question::boot ? answer_is_late : 2 * read_took_));
    process_->send(request);
}

void ProbeClient::ask_depth() {
    std::vector<std::string> queues;
    std::vector<std::string> blocked; // a probe serves one app, so they are the same for each queue
    readings_.clear();
    for (const auto& entry : had_jobs_) {
        const std::string& key = entry.first;
        queues.push_back(key);
        readings_[key] = {};
        handlers_.asked(key);
        if (blocked.empty())
            blocked = handlers_.blocked_classes(key);
    }
    read_due_ = os::now() + poll_;
    ask(Question::read, bridge::read_request(queues, blocked));
}

ProbeClient::Question ProbeClient::close_question() {
    deadline_.stop();
    next_.start(0);
    return std::exchange(question_, Question::none);
}

bool ProbeClient::handle(const bridge::QueueDepth& message) {
    if (question_ != Question::read || !readings_.contains(message.queue))
        return false;
    readings_[message.queue] = message.reading;
    return true;
}

bool ProbeClient::handle(const bridge::HeldDepth& message) {
    if (question_ != Question::read || !readings_.contains(message.queue))
        return false;
    auto& held = readings_[message.queue].held;
    held.push_back(message.report);
    return held.size() <= held_report_limit;
}

bool ProbeClient::handle(const bridge::QueueFound& message) {
    if (question_ != Question::find)
        return false;
    handlers_.found(message.queue);
    return true;
}

bool ProbeClient::handle(const bridge::RequestDone& message) {
    const Seconds took = os::now() - asked_at_;
    switch (close_question()) {
    case Question::none:
        return false;
    case Question::boot:
        process_->booted();
        ask(Question::setup,
            light_ ? bridge::connect_request(light_->connection) : bridge::scripts_request());
        return true;
    case Question::setup:
        must_start_ = false;
        handlers_.up();
        return true;
    case Question::light:
        return true;
    case Question::read:
        report_depth(took);
        break;
    case Question::find:
        search_step_done(message.yes, took);
        break;
    case Question::reservation:
        handlers_.reservation_answered();
        change_done(message.yes);
        break;
    }
    // Only an answer from the broker counts. A probe may boot and then fail every time.
    failures_ = 0;
    return true;
}

bool ProbeClient::handle(const bridge::LightProbeSettings& message) {
    if (close_question() != Question::light)
        return false;
    light_ = message;
    must_replace_ = true;
    return true;
}

bool ProbeClient::handle(const bridge::NeedsApp& /*message*/) {
    if (!light_ || close_question() != Question::read)
        return false;
    return_to_app();
    return true;
}

bool ProbeClient::handle(const bridge::RequestFailed& message) {
    const Question question = close_question();
    if (light_ && question == Question::setup) {
        give_up_light_probe(message.error);
        return true;
    }
    switch (question) {
    case Question::none:
        return false;
    case Question::light:
        break;
    case Question::find:
        if (search_error_.empty())
            events_.add(Level::error, {plan_.app},
                        "cannot search for the queues of a pattern: " + message.error);
        search_error_ = message.error;
        find_due_ = os::now() + std::max(poll_, retry_delay);
        break;
    case Question::reservation:
        handlers_.reservation_refused(message.error);
        postpone_change();
        break;
    case Question::boot:
    case Question::setup:
    case Question::read:
        read_allowed_ = os::now() + retry_delay;
        read_error_ = message.error;
        handlers_.down(read_error_);
        break;
    }
    return true;
}

void ProbeClient::report_depth(Seconds took) {
    // One slow reading, as behind a lock, says nothing about what the next costs.
    read_allowed_ = os::now() + 0.005 + rest_after_read * std::min(took, read_took_);
    read_took_ = took;
    has_read_ = true;
    if (light_)
        light_error_.clear();
    read_error_.clear();
    for (const auto& [key, reading] : std::exchange(readings_, {})) {
        if (const auto queue = had_jobs_.find(key); queue != had_jobs_.end()) {
            queue->second = reading.waiting > 0;
            handlers_.read(key, reading);
        }
        // Other jobs may wait behind those that are being set aside.
        if (reading.is_setting_aside) {
            read_due_ = long_ago;
            read_allowed_ = os::now() + took / 4;
        }
    }
}

void ProbeClient::search_step_done(bool round_is_over, Seconds took) {
    search_error_.clear();
    if (round_is_over)
        is_first_round_ = false;
    // The first round is hurried, since jobs may already wait in queues that nobody knows of.
    const Seconds rest = std::min(took * (is_first_round_ ? 1 : rest_after_find), 60.0);
    const Seconds between_rounds = round_is_over ? std::max(0.5, 4 * poll_) : 0;
    find_due_ = os::now() + std::max(rest, between_rounds);
}

void ProbeClient::change_done(bool job_returned) {
    const ReservationChange& change = changes_.front();
    if (job_returned && change.job && change.job->on_returned) {
        change.job->on_returned();
        read_due_ = long_ago;
    }
    changes_size_ -= change.request.size();
    changes_.pop_front();
}

void ProbeClient::postpone_change() {
    ReservationChange& change = changes_.front();
    change.due = os::now() + retry_delay;
    ++change.failures;
}

void ProbeClient::overdue() {
    const Seconds waited = os::now() - asked_at_;
    const auto what = (question_ == Question::boot ? "has not booted in " : "has not answered in ") +
                      format_duration(waited);
    if (is_late_) {
        events_.add(Level::warning, {plan_.app},
                    "the probe, which counts the waiting jobs, " + what + ", and is replaced");
        return lost(what + ", and is replaced");
    }
    is_late_ = true;
    // Each new probe gets longer than the last, in case the answer is only slow.
    if (question_ != Question::boot)
        deadline_.start(answer_is_lost * std::min(1 + failures_, 6) - answer_is_late);
    else if (plan_.boot_timeout > 0)
        deadline_.start(std::max(0.0, plan_.boot_timeout - waited));
    handlers_.down("the probe " + what);
}

void ProbeClient::return_to_app() {
    light_.reset();
    light_due_ = os::now() + keep_app_booted;
    must_replace_ = true;
    read_due_ = long_ago;
}

/// The probe before has just read the broker, so this is no outage. The cause may pass, but most do not.
void ProbeClient::give_up_light_probe(const std::string& why) {
    if (std::exchange(light_error_, why) != why)
        events_.add(Level::info, {plan_.app},
                    "the probe keeps the app booted, since a light one fails: " + why);
    return_to_app();
    light_due_ = os::now() + light_probe_retry;
}

void ProbeClient::lost(const std::string& how) {
    const Question question = close_question();
    if (question == Question::reservation)
        postpone_change();
    process_.reset();
    if (light_ && (question == Question::boot || question == Question::setup))
        return give_up_light_probe("its PHP " + how);
    if (light_)
        return_to_app();
    ++failures_;
    start_due_ = os::now() + backoff(failures_);
    // Even without a queue to read, or the broker would count as down until the next renewal.
    must_start_ = true;
    // After an error, a probe exits if that is its only way to connect anew. The error then says more.
    const auto why = read_error_.empty() ? "the probe " + how : read_error_;
    read_error_.clear();
    handlers_.down(why);
}

} // namespace drover::queues
