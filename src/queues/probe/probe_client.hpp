#pragma once

#include <deque>

#include "queues/client.hpp"
#include "queues/probe/probe_process.hpp"

namespace drover::queues {

/// Reaches a broker through the app's own driver, in a PHP process that starts once there is a question for
/// it. It asks one at a time: about reservations first, then depth, then the search for queues.
///
/// On a database, the probe that has booted the app hands over to a light one, which holds only a connection.
class ProbeClient final : public Client {
public:
    ProbeClient(const policy::Host& host, telemetry::EventLog& events, os::Reaper& reaper,
                bridge::ChannelRegistry& channels, ProbePlan plan, Handlers handlers);

    void watch(const Interest& interest) override;
    void add(const std::string& key) override;
    void remove(const std::string& key) override { had_jobs_.erase(key); }
    void recheck(const std::string& key) override;
    [[nodiscard]] bool is_tracking() const override { return false; }
    [[nodiscard]] std::string search_error() const override { return search_error_; }
    [[nodiscard]] bool can_renew() const override { return changes_size_ < hand_back_limit / 2; }
    void renew(const std::string& key, const std::string& ticket, Seconds retry_after,
               std::function<bool()> wanted) override;
    [[nodiscard]] bool can_hand_back(std::size_t size) const override {
        return changes_.empty() || changes_size_ + size <= hand_back_limit;
    }
    void hand_back(HandBack job) override;
    [[nodiscard]] bool is_handing_back() const override;
    /// For the client that takes this one's place. To repeat one that is under way does no harm.
    [[nodiscard]] std::vector<HandBack> open_hand_backs() const;
    /// Boots the probe even if it has nothing to do, so that `up` or `down` follows.
    void start_soon();

private:
    enum class Question { none, boot, setup, read, find, reservation, light };

    /// A renewal or a hand-back that waits for its turn.
    struct ReservationChange {
        std::string request;
        std::function<bool()> wanted; ///< Only for a renewal.
        std::optional<HandBack> job;  ///< Only for a hand-back.
        Seconds due = long_ago;
        int failures = 0;

        [[nodiscard]] bool is_obsolete() const;
    };

    void enqueue(ReservationChange change);
    void drop_obsolete_changes();
    void advance();
    void ask_what_is_due(bool reads_depth, Seconds now);
    void start();
    void ask(Question question, const std::string& request);
    void ask_depth();

    /// Each returns false if the message does not belong to the open question.
    bool handle(const bridge::QueueDepth& message);
    bool handle(const bridge::HeldDepth& message);
    bool handle(const bridge::QueueFound& message);
    bool handle(const bridge::RequestDone& message);
    bool handle(const bridge::RequestFailed& message);
    bool handle(const bridge::LightProbeSettings& message);
    bool handle(const bridge::NeedsApp& message);
    Question close_question();

    void report_depth(Seconds took);
    void search_step_done(bool round_is_over, Seconds took);
    void change_done(bool job_returned);
    void postpone_change();
    void overdue();
    void give_up_light_probe(const std::string& why);
    void return_to_app();
    void lost(const std::string& how);

    const policy::Host& host_;
    telemetry::EventLog& events_;
    os::Reaper& reaper_;
    bridge::ChannelRegistry& channels_;
    ProbePlan plan_;
    Handlers handlers_;
    os::Timer next_;
    os::Timer deadline_;
    std::unique_ptr<ProbeProcess> process_;
    std::optional<bridge::LightProbeSettings> light_; ///< Set while the probe is to be a light one.
    Seconds light_due_ = long_ago;                    ///< When to ask for those settings.
    bool has_read_ = false;                           ///< Whether this process has given a reading.
    bool must_replace_ = false;
    bool must_start_ = false;

    std::map<std::string, bool> had_jobs_; ///< For each watched queue, at its last reading.
    std::vector<std::string> patterns_;
    Seconds poll_ = 1;
    std::deque<ReservationChange> changes_; ///< One that is under way is the first.
    std::size_t changes_size_ = 0;

    Question question_ = Question::none;
    Seconds asked_at_ = 0;
    bool is_late_ = false;
    std::map<std::string, policy::DepthReading> readings_; ///< Of the reading under way.
    Seconds read_due_ = long_ago;
    Seconds read_allowed_ = long_ago; ///< However much it is wanted, so that a costly one stays rare.
    Seconds read_took_ = 0;
    Seconds find_due_ = long_ago;
    bool is_first_round_ = true;
    std::string read_error_;
    std::string search_error_;
    std::string light_error_;
    int failures_ = 0;
    Seconds start_due_ = long_ago;
};

} // namespace drover::queues
