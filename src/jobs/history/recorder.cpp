#include "jobs/history/recorder.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include "base/text.hpp"
#include "jobs/history/helpers.hpp"
#include "os/clock.hpp"
#include "os/machine.hpp"

namespace drover::jobs {
namespace {

/// A killed master loses what it has gathered in this time.
constexpr Seconds gathering_time = 0.5;
/// An event is sent sooner, so that who began a delete is on the disk before the first job goes.
constexpr Seconds between_event_batches = 0.1;
/// A batch up to this size fits the socket, so it reaches the writer whatever then becomes of the master.
constexpr std::size_t large_batch = 128 << 10;
constexpr std::size_t unsent_attempts_limit = 8 << 20;
/// Without jobs, only the numbers of workers change, and old attempts expire.
constexpr Seconds between_idle_batches = 600;
constexpr Seconds between_retries = 10;
/// After a batch with attempts, the writer stays this long for the next.
constexpr Seconds writer_linger = 5;
constexpr Seconds search_patience = 1;
constexpr Seconds slow_batch = 10;

} // namespace

Recorder::Recorder(const policy::Host& host, telemetry::Statistics& statistics, telemetry::EventLog& events,
                   os::Ticker& ticker, os::Reaper& reaper, const os::StateFiles& state_files)
    : host_(host), events_(events), ticker_(ticker), reaper_(reaper),
      path_(state_files.has_directory() ? state_files.path_of("history", ".sqlite") : ""),
      figures_(statistics), next_batch_(reaper.loop(), [this] { send_batch(); }),
      dismissal_(reaper.loop(), [this] { channel_.reset(); }) {}

bool Recorder::configure(const config::History& settings) {
    const bool changed = settings != settings_;
    settings_ = settings;
    if (!is_on()) {
        problem_.clear();
        unsent_ = {};
        unsent_attempts_ = 0;
    } else if (changed) {
        next_batch_.within(0);
    }
    return changed;
}

void Recorder::restore(const Saved& saved) {
    figures_.state = saved.figures;
    unsent_ = saved.unsent;
    unsent_attempts_ = std::ranges::count(unsent_, '\n');
    configure(saved.settings);
}

void Recorder::record(const telemetry::EndedAttempt& ended) {
    if (!is_on())
        return;
    const telemetry::JobRun& job = ended.job;
    figures_.job_ended(job.ended);
    add({{job.id, job.name, job.queue, job.tags, job.error, os::unix_time_of(job.ended)},
         job.app,
         job.pool,
         job.attempt,
         name_of(job.outcome),
         job.run,
         job.wait,
         "",
         ended.release,
         job.pid,
         ended.memory});
}

void Recorder::add(Attempt attempt) {
    if (!is_on())
        return;
    if (unsent_.size() > unsent_attempts_limit) {
        ++lost_attempts_;
        return set_problem("the disk is too slow for " + path_);
    }
    if (const auto app = host_.apps.find(attempt.app); app != host_.apps.end())
        attempt.host = app->second.config.fleet.host;
    if (attempt.host.empty())
        attempt.host = os::host_name();
    unsent_ += line_of(LineKind::attempt, attempt);
    ++unsent_attempts_;
    next_batch_.within(unsent_.size() >= large_batch ? 0 : gathering_time);
}

void Recorder::review(Seconds now) {
    if (is_on() && sends_figures() && figures_.timeline_has_changed())
        next_batch_.within(std::max(0.0, sent_at_ + between_event_batches - now));
    if (is_on() && is_writing() && now - sent_at_ > slow_batch && problem_.empty())
        set_problem("the disk is too slow for " + path_);
    call_waiters(now);
}

void Recorder::when_written(os::Callback callback) {
    const std::int64_t batch = batches_sent_ + (unsent_.empty() ? 0 : 1);
    waiters_.push_back({batch, os::now() + search_patience, std::move(callback)});
    if (!unsent_.empty())
        next_batch_.within(0);
    call_waiters(os::now());
}

void Recorder::call_waiters(Seconds now) {
    for (Waiter& waiter : std::exchange(waiters_, {})) {
        if (waiter.batch <= batches_ended_ || now >= waiter.deadline) {
            waiter.callback();
        } else {
            ticker_.tick_within(waiter.deadline - now);
            waiters_.push_back(std::move(waiter));
        }
    }
}

void Recorder::send_batch() {
    // The end of the batch that is under way, or of a writer that is leaving, leads here again.
    if (!is_on() || is_writing() || (writer_ && !channel_))
        return;
    next_batch_.stop();
    dismissal_.stop();
    ++batches_sent_;
    sent_at_ = os::now();
    attempts_in_batch_ = std::exchange(unsent_attempts_, 0);
    auto lines = std::exchange(unsent_, {});
    if (sends_figures())
        lines += figures_.take_changes(sent_at_);
    lines +=
        line_of(LineKind::commit, Commit{settings_, sent_at_, os::unix_time(), !figures_.state.has_loaded});
    try {
        if (!writer_)
            start_writer();
        channel_->send(lines);
    } catch (const std::system_error& error) {
        batch_ended({.problem = std::string("cannot ") + error.what()});
    }
}

void Recorder::start_writer() {
    std::array<int, 2> ends{};
    os::check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
    os::Fd ours(ends[0]);
    const os::Fd theirs(ends[1]);
    fcntl(ours.get(), F_SETFL, O_NONBLOCK);
    writer_.emplace(reaper_, os::own_command({write_history_command, path_}, theirs.get()),
                    os::Child::Options{.on_exit = [this](const os::Exit& exit) { writer_ended(exit); },
                                       .on_destroy = os::Child::OnDestroy::leave_running});
    channel_ = std::make_unique<os::Stream>(reaper_.loop(), std::move(ours), [this] { read_from_writer(); });
}

void Recorder::read_from_writer() {
    channel_->fill();
    while (const auto line = channel_->next_line()) {
        const auto kind = static_cast<LineKind>(line->at(0));
        // The writer sends these only once it has read them all, and they must not be added twice.
        figures_.state.has_loaded = figures_.state.has_loaded || kind != LineKind::result;
        if (kind == LineKind::slot)
            figures_.load(value_in<StoredSlot>(*line));
        else if (kind == LineKind::event)
            figures_.load(value_in<StoredEvent>(*line));
        else
            return batch_ended(value_in<CommitResult>(*line));
    }
}

void Recorder::batch_ended(const CommitResult& result) {
    batches_ended_ = batches_sent_;
    if (!result.damage.empty())
        events_.add(
            Level::error, {},
            fmt::format("the history starts anew, since its file is damaged: {}; that is now {}.damaged",
                        result.damage, path_));
    if (result.problem.empty())
        figures_.state.has_loaded = true;
    else
        lost_attempts_ += attempts_in_batch_;
    if (!result.problem.empty() || result.is_new_file)
        figures_.resend_all();
    set_problem(result.problem);
    if (attempts_in_batch_ > 0)
        writer_stays_until_ = os::now() + writer_linger;
    dismissal_.start(std::max(0.0, writer_stays_until_ - os::now()));
    next_batch_.within(problem_.empty() ? between_idle_batches : between_retries);
    call_waiters(os::now());
    if (!unsent_.empty())
        next_batch_.within(waiters_.empty() ? std::max(0.0, sent_at_ + gathering_time - os::now()) : 0);
    ticker_.tick_soon();
}

void Recorder::writer_ended(const os::Exit& exit) {
    channel_.reset();
    writer_.reset();
    if (is_writing())
        return batch_ended({.problem = "its writer " + (exit.is_success() ? "left" : exit.failure())});
    // A batch may have come due while it was leaving.
    if (!next_batch_.pending())
        next_batch_.start(0);
}

void Recorder::set_problem(const std::string& problem) {
    if (problem == problem_ || !is_on())
        return;
    problem_ = problem;
    if (!problem.empty())
        return events_.add(Level::warning, {}, "attempts are missing from the history: " + problem);
    const auto lost = count_of(std::exchange(lost_attempts_, 0), "attempt");
    events_.add(Level::info, {}, "the history is kept again, and lacks " + lost, Topic::alert);
}

bool Recorder::close() {
    if (is_writing() || (writer_ && !channel_))
        return false;
    // A master that stops at once may have had only the batch that loads.
    const bool has_more = !is_closing_ || (sends_figures() && figures_.timeline_has_changed());
    is_closing_ = true;
    if (is_on() && has_more) {
        send_batch();
        return false;
    }
    next_batch_.stop();
    settings_.enabled = false;
    channel_.reset();
    return !writer_;
}

} // namespace drover::jobs
