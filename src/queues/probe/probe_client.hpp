#pragma once

#include <deque>

#include "queues/client.hpp"
#include "queues/probe/probe_process.hpp"

namespace drover::master {

/// A connection that is reached through the app's own driver, in a PHP process that starts once there is a
/// question for it. It has one at a time: reservations first, then depth, then the search for queues.
class Probe final : public queues::Source {
public:
    Probe(Context& context, ProbeProcesses& all, ProbeProcess::Plan plan, Handlers handlers);

    void watch(const queues::Interest& interest) override;
    void add(const std::string& key) override;
    void remove(const std::string& key) override { waiting_.erase(key); }
    void recheck(const std::string& key) override;
    [[nodiscard]] bool is_tracking() const override { return false; }
    [[nodiscard]] std::string search_error() const override { return search_error_; }
    [[nodiscard]] bool can_renew() const override { return errands_size_ < queues::hand_back_limit / 2; }
    void renew(const std::string& key, const std::string& ticket, Seconds lease,
               std::function<bool()> wanted) override;
    [[nodiscard]] bool can_hand_back(std::size_t size) const override {
        return errands_.empty() || errands_size_ + size <= queues::hand_back_limit;
    }
    void hand_back(queues::HandBack job) override;
    [[nodiscard]] bool is_handing_back() const override;

private:
    enum class Question { none, boot, scripts, read, find, errand };
    /// A renewal or a hand-back.
    struct Errand {
        std::string request;
        std::function<bool()> wanted;      ///< Only for a renewal.
        std::function<void()> on_returned; ///< Only for a hand-back.
        Seconds due = long_ago;
        int failures = 0;
    };

    void advance();
    void start();
    void ask(Question question, const std::string& request);
    void ask_depth();
    bool hear(const bridge::Message& message);
    void answered(bool yes);
    void refused(const std::string& why);
    void report_depth(Seconds took);
    void postpone_errand();
    void overdue();
    void lost(const std::string& how);

    Context& context_;
    ProbeProcesses& all_;
    ProbeProcess::Plan plan_;
    Handlers handlers_;
    os::Timer next_;
    os::Timer deadline_;
    std::unique_ptr<ProbeProcess> process_;

    std::map<std::string, bool>
        waiting_; ///< The watched queues, and whether jobs waited at the last reading.
    std::vector<std::string> patterns_;
    Seconds poll_ = 1;
    std::deque<Errand> errands_; ///< One that is under way is the first.
    std::size_t errands_size_ = 0;

    Question question_ = Question::none;
    Seconds asked_at_ = 0;
    bool is_late_ = false;
    std::map<std::string, queues::Reading> readings_; ///< Of the reading under way.
    Seconds read_due_ = long_ago;
    Seconds read_allowed_ = long_ago; ///< However much it is wanted, so that a costly one stays rare.
    Seconds read_took_ = 0;
    Seconds find_due_ = long_ago;
    bool is_first_round_ = true;
    std::string read_error_;
    std::string search_error_;
    int failures_ = 0;
    Seconds start_due_ = long_ago;
};

} // namespace drover::master
