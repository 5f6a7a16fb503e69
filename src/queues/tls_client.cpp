#include "queues/tls_client.hpp"

#include <utility>

#include <fmt/core.h>

namespace drover::queues {
namespace {

/// A failure that the next few tries get past is not worth a boot.
constexpr Seconds patience_with_tls = 0.3;

} // namespace

TlsClient::TlsClient(os::Loop& loop, telemetry::EventLog& events, std::string label,
                     const bridge::QueueConnection& connection, const Account& user, OpenProbe open_probe,
                     Handlers handlers)
    : events_(events), label_(std::move(label)), prefix_(connection.key_prefix),
      open_probe_(std::move(open_probe)), handlers_(std::move(handlers)), review_(loop, [this] { review(); }),
      own_(loop, connection.redis, user, own_handlers()) {}

Client::Handlers TlsClient::own_handlers() {
    Handlers own = handlers_;
    own.up = [this] {
        if (probe_)
            close_probe();
        handlers_.up();
    };
    own.down = [this](const std::string& why) {
        if (probe_)
            return;
        review_.within(patience_with_tls);
        handlers_.down(why);
    };
    return own;
}

Client::Handlers TlsClient::probe_handlers() {
    const auto with_key = [this](const auto& handler) {
        return [this, &handler](const std::string& queue, const auto&... rest) {
            return handler(prefix_ + queue, rest...);
        };
    };
    return {.up = handlers_.up,
            .down = handlers_.down,
            .announced = with_key(handlers_.announced),
            .asked = with_key(handlers_.asked),
            .blocked_classes = with_key(handlers_.blocked_classes),
            .read = with_key(handlers_.read),
            .refused = with_key(handlers_.refused),
            .found = with_key(handlers_.found),
            .reservation_answered = handlers_.reservation_answered,
            .reservation_refused = handlers_.reservation_refused};
}

void TlsClient::review() {
    if (!probe_ && !own_.tls_error().empty())
        open_probe();
}

void TlsClient::open_probe() {
    events_.add(
        Level::warning, {},
        fmt::format("the master cannot use TLS for {}, so a probe polls it: {}", label_, own_.tls_error()));
    probe_ = open_probe_(probe_handlers());
    // An old release's broker watches no queue. It would count as down, and an upgrade would not wait for its
    // hand-backs.
    probe_->start_soon();
    watch_with_probe();
    for (HandBack& job : own_.take_hand_backs())
        hand_back(std::move(job));
    handlers_.renewals_lost();
}

void TlsClient::close_probe() {
    events_.add(Level::info, {}, "the master's own TLS works again for " + label_);
    auto jobs = probe_->open_hand_backs();
    probe_.reset();
    for (HandBack& job : jobs) {
        job.key.insert(0, prefix_);
        own_.hand_back(std::move(job));
    }
}

void TlsClient::watch_with_probe() {
    Interest by_name{.patterns = interest_.patterns, .poll = interest_.poll};
    for (const auto& key : interest_.keys)
        by_name.keys.insert(active_key(key));
    probe_->watch(by_name);
}

void TlsClient::watch(const Interest& interest) {
    interest_ = interest;
    own_.watch(interest);
    if (probe_)
        watch_with_probe();
}

void TlsClient::add(const std::string& key) {
    interest_.keys.insert(key);
    own_.add(key);
    if (probe_)
        probe_->add(active_key(key));
}

void TlsClient::remove(const std::string& key) {
    interest_.keys.erase(key);
    own_.remove(key);
    if (probe_)
        probe_->remove(active_key(key));
}

void TlsClient::hand_back(HandBack job) {
    job.key = active_key(job.key);
    active().hand_back(std::move(job));
}

} // namespace drover::queues
