#include "queues/probe/probe_client.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "policy/workers/reports.hpp"

namespace drover::master {
namespace {

/// After the first, every queue is served as if depth were unknown. After the second, the probe is replaced.
constexpr Seconds answer_is_late = 3;
constexpr Seconds answer_is_lost = 10;
/// For each second that a question keeps the broker busy, the probe rests this long.
constexpr double rest_after_read = 4;
constexpr double rest_after_find = 20;
constexpr Seconds retry_delay = 1;

} // namespace

Probe::Probe(Context& context, ProbeProcesses& all, ProbeProcess::Plan plan, Handlers handlers)
    : context_(context), all_(all), plan_(std::move(plan)), handlers_(std::move(handlers)),
      next_(context.loop, [this] { advance(); }), deadline_(context.loop, [this] { overdue(); }) {}

void Probe::watch(const queues::Interest& interest) {
    waiting_.clear();
    for (const auto& key : interest.keys)
        waiting_[key];
    patterns_.clear();
    for (const auto& entry : interest.patterns)
        patterns_.push_back(entry.second);
    poll_ = interest.poll;
    read_due_ = find_due_ = long_ago;
    is_first_round_ = true;
    next_.start(0);
}

void Probe::add(const std::string& key) {
    waiting_[key] = true;
    recheck(key);
}

void Probe::recheck(const std::string& key) {
    if (const auto queue = waiting_.find(key); queue != waiting_.end() && queue->second) {
        read_due_ = long_ago;
        next_.start(0);
    }
}

void Probe::renew(const std::string& key, const std::string& ticket, Seconds lease,
                  std::function<bool()> wanted) {
    // By then its successor is in line.
    const auto is_current = [wanted = std::move(wanted), until = os::now() + lease / 2] {
        return os::now() < until && wanted();
    };
    errands_.push_back({bridge::reservation_request("renew", key, ticket, lease, ""), is_current});
    errands_size_ += errands_.back().request.size();
    next_.start(0);
}

void Probe::hand_back(queues::HandBack job) {
    errands_.push_back({bridge::reservation_request("hand_back", job.key, job.ticket, job.backoff, job.crash),
                        {},
                        std::move(job.on_returned)});
    errands_size_ += errands_.back().request.size();
    next_.start(0);
}

bool Probe::is_handing_back() const {
    return std::ranges::any_of(errands_, [](const Errand& errand) { return !errand.wanted; });
}

void Probe::advance() {
    if (question_ != Question::none)
        return;
    const Seconds now = os::now();
    std::erase_if(errands_, [&](const Errand& errand) {
        const bool obsolete = errand.wanted && !errand.wanted();
        errands_size_ -= obsolete ? errand.request.size() : 0;
        return obsolete;
    });
    if (process_ && process_->has_leaked()) {
        context_.note({Level::warning, plan_.app, "", 0, "the probe has leaked memory, and is replaced"});
        process_.reset();
    }
    const bool reads = !waiting_.empty() && !context_.host.stopping;
    if (!process_ && !reads && errands_.empty())
        return;
    if (!process_)
        return now < start_due_ ? next_.start(start_due_ - now) : start();

    Seconds due = now + 1e3;
    if (const auto errand = std::ranges::min_element(errands_, {}, &Errand::due); errand != errands_.end()) {
        if ((due = errand->due) <= now) {
            std::iter_swap(errand, errands_.begin());
            return ask(Question::errand, errands_.front().request);
        }
    }
    const Seconds read_at = reads ? std::max(read_due_, read_allowed_) : due;
    if (read_at <= now)
        return ask_depth();
    const Seconds find_at = reads && !patterns_.empty() ? find_due_ : due;
    if (find_at <= now)
        return ask(Question::find, bridge::find_request(patterns_));
    next_.start(std::min({due, read_at, find_at}) - now + 0.001);
}

void Probe::start() {
    try {
        process_ = std::make_unique<ProbeProcess>(
            context_, all_, plan_, [this](const auto& message) { return hear(message); },
            [this](const auto& how) { lost(how); });
        ask(Question::boot, "");
    } catch (const std::system_error& error) {
        lost(std::string("cannot ") + error.what());
    }
}

void Probe::ask(Question question, const std::string& request) {
    question_ = question;
    asked_at_ = os::now();
    is_late_ = false;
    deadline_.start(answer_is_late + (question == Question::boot ? answer_is_late : 2 * read_took_));
    process_->send(request);
}

void Probe::ask_depth() {
    std::vector<std::string> queues;
    readings_.clear();
    for (const auto& entry : waiting_) {
        readings_[queues.emplace_back(entry.first)];
        handlers_.asked(entry.first);
    }
    read_due_ = os::now() + poll_;
    ask(Question::read, bridge::read_request(queues));
}

bool Probe::hear(const bridge::Message& message) {
    using Type = bridge::Message::Type;
    if (message.type == Type::depth && question_ == Question::read && readings_.contains(message.text))
        readings_[message.text] = message.reading;
    else if (message.type == Type::found && question_ == Question::find)
        handlers_.found(message.text);
    else if (message.type == Type::answer && question_ != Question::none)
        answered(message.text == "yes");
    else if (message.type == Type::refusal && question_ != Question::none)
        refused(message.text);
    else
        return false;
    return true;
}

void Probe::answered(bool yes) {
    const Seconds now = os::now();
    const Seconds took = now - asked_at_;
    deadline_.stop();
    next_.start(0);
    switch (std::exchange(question_, Question::none)) {
    case Question::boot:
        return ask(Question::scripts, bridge::scripts_request());
    case Question::scripts:
        return handlers_.up();
    case Question::read:
        report_depth(took);
        break;
    case Question::find:
        search_error_.clear();
        is_first_round_ = is_first_round_ && !yes;
        find_due_ = now + std::max(std::min(took * (is_first_round_ ? 1 : rest_after_find), 60.0),
                                   yes ? std::max(0.5, 4 * poll_) : 0);
        break;
    case Question::errand:
        if (yes && errands_.front().on_returned) {
            errands_.front().on_returned();
            read_due_ = long_ago;
        }
        errands_size_ -= errands_.front().request.size();
        errands_.pop_front();
        break;
    case Question::none:
        break;
    }
    failures_ = 0;
}

void Probe::report_depth(Seconds took) {
    // One stall, as behind a lock, says nothing about what the next reading costs.
    read_allowed_ = os::now() + 0.005 + rest_after_read * std::min(took, read_took_);
    read_took_ = took;
    read_error_.clear();
    for (const auto& [key, reading] : std::exchange(readings_, {})) {
        if (const auto queue = waiting_.find(key); queue != waiting_.end()) {
            queue->second = reading.waiting > 0;
            handlers_.read(key, reading);
        }
    }
}

void Probe::refused(const std::string& why) {
    deadline_.stop();
    next_.start(0);
    const auto question = std::exchange(question_, Question::none);
    if (question == Question::find) {
        if (std::exchange(search_error_, why).empty())
            context_.note(
                {Level::error, plan_.app, "", 0, "cannot search for the queues of a pattern: " + why});
        find_due_ = os::now() + std::max(poll_, retry_delay);
    } else if (question == Question::errand) {
        handlers_.reservation_refused(why);
        postpone_errand();
    } else {
        read_allowed_ = os::now() + retry_delay;
        handlers_.down(read_error_ = why);
    }
}

void Probe::postpone_errand() {
    Errand& errand = errands_.front();
    errand.due = os::now() + retry_delay;
    // By then the reservation has expired by itself.
    if (++errand.failures == 3600)
        errand.wanted = [] { return false; };
}

void Probe::overdue() {
    const Seconds waited = os::now() - asked_at_;
    const std::string what = question_ == Question::boot ? "has not booted in " : "has not answered in ";
    if (std::exchange(is_late_, true)) {
        const auto how = what + format_duration(waited) + ", and is replaced";
        context_.note({Level::warning, plan_.app, "", 0, "the probe " + how});
        return lost(how);
    }
    // Each successor gets longer, in case the answer is only slow.
    if (question_ != Question::boot)
        deadline_.start(answer_is_lost * std::min(1 + failures_, 6) - answer_is_late);
    else if (plan_.boot_timeout > 0)
        deadline_.start(std::max(0.0, plan_.boot_timeout - waited));
    handlers_.down("the probe " + what + format_duration(waited));
}

void Probe::lost(const std::string& how) {
    if (std::exchange(question_, Question::none) == Question::errand)
        postpone_errand();
    deadline_.stop();
    process_.reset();
    start_due_ = os::now() + policy::backoff(++failures_);
    next_.start(0);
    // After an error, a probe leaves if that is its only way to connect anew.
    handlers_.down(read_error_.empty() ? "the probe " + how : std::exchange(read_error_, {}));
}

} // namespace drover::master
