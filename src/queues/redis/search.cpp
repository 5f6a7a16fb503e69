#include "queues/redis/search.hpp"

#include <algorithm>

#include <hiredis/hiredis.h>

#include "os/clock.hpp"

namespace drover::queues {
namespace {

/// For each second that a step takes, the search rests this long.
constexpr double rest_if_announced = 200;
constexpr double rest_if_unannounced = 20;
constexpr double rest_if_hurried = 1;

std::string glob_for(const std::vector<std::string>& sorted_leads) {
    const auto& first = sorted_leads.front();
    std::string glob;
    for (const char c : std::string(first.begin(), std::ranges::mismatch(first, sorted_leads.back()).in1)) {
        if (std::string_view("\\*?[]").find(c) != std::string_view::npos)
            glob += '\\';
        glob += c;
    }
    return glob + '*';
}

} // namespace

RedisSearch::RedisSearch(os::Loop& loop, RedisConnection& connection, RedisAddress address, Account user,
                         std::function<void(const std::string&)> found)
    : loop_(loop), connection_(connection), address_(std::move(address)), user_(std::move(user)),
      found_(std::move(found)), next_(loop, [this] { scan(); }) {}

void RedisSearch::look_for(const std::set<std::string>& prefixes, Seconds poll) {
    poll_ = poll;
    std::vector<std::string> shortest;
    for (const auto& prefix : prefixes) {
        if (shortest.empty() || !prefix.starts_with(shortest.back()))
            shortest.push_back(prefix);
    }
    if (std::exchange(prefixes_, shortest) != shortest) {
        subscriber_.reset();
        announced_ = false;
    }
    // A changed pattern may take in keys that were passed over.
    hurried_rounds_ = scanning_ || cursor_ != "0" ? 2 : 1;
    next_.start(0);
}

void RedisSearch::connection_up() {
    scanning_ = tracking_refused_ = false;
    cursor_ = "0";
    hurried_rounds_ = 1;
    next_.start(0);
}

void RedisSearch::subscribe() {
    const auto start_tracking = [this](const redisReply& id) {
        std::vector<std::string> command{"CLIENT", "TRACKING", "on", "REDIRECT", std::to_string(id.integer),
                                         "BCAST"};
        for (const auto& prefix : prefixes_)
            command.insert(command.end(), {"PREFIX", prefix});
        subscriber_->send(command, [this](const redisReply& reply) {
            tracking_refused_ = reply.type == REDIS_REPLY_ERROR;
        });
        subscriber_->send({"SUBSCRIBE", "__redis__:invalidate"}, [this](const redisReply& reply) {
            tracking_refused_ = tracking_refused_ || reply.type != REDIS_REPLY_ARRAY;
            announced_ = !tracking_refused_;
            if (announced_) {
                hurried_rounds_ = 1;
                cursor_.clear(); // so that a whole round follows
                next_.start(0);
            }
        });
    };
    subscriber_ = std::make_unique<RedisConnection>(
        loop_, address_, user_,
        RedisConnection::Handlers{[this, start_tracking] {
                                      subscriber_->send({"CLIENT", "ID"}, start_tracking);
                                  },
                                  [this](const auto&) {
                                      announced_ = false;
                                      next_.within(1);
                                  },
                                  [this](const redisReply& message) {
                                      if (message.elements == 3)
                                          report(*message.element[2]);
                                  }});
}

void RedisSearch::scan() {
    if (prefixes_.empty() || scanning_ || !connection_.is_up())
        return;
    if (tracking_refused_)
        subscriber_.reset();
    else if (!subscriber_)
        subscribe();
    // Only a ping's deadline tells that the subscriber's connection has silently died.
    if (announced_ && os::now() - last_ping_ > 15) {
        last_ping_ = os::now();
        subscriber_->send({"PING"}, [this](const redisReply& message) {
            if (message.elements == 3)
                report(*message.element[2]);
        });
    }
    scanning_ = true;
    asked_at_ = os::now();
    if (cursor_.empty())
        cursor_ = "0";
    connection_.send({"SCAN", cursor_, "MATCH", glob_for(prefixes_), "COUNT", "1000"},
                     [this](const redisReply& reply) { scanned(reply); });
}

void RedisSearch::scanned(const redisReply& reply) {
    scanning_ = false;
    if (reply.type != REDIS_REPLY_ARRAY || reply.elements != 2) {
        error_ = "SCAN is refused: " + std::string(text_of(reply).substr(0, 200));
        cursor_ = "0";
        return next_.start(1);
    }
    error_.clear();
    const Seconds took = os::now() - asked_at_;
    report(*reply.element[1]);
    if (cursor_.empty())
        return next_.start(0);
    cursor_ = text_of(*reply.element[0]);
    const double rest = hurried_rounds_ > 0 ? rest_if_hurried
                        : announced_        ? rest_if_announced
                                            : rest_if_unannounced;
    Seconds delay = std::min(took * rest, 2.0);
    if (cursor_ == "0") {
        hurried_rounds_ = std::max(0, hurried_rounds_ - 1);
        delay = hurried_rounds_ > 0 ? delay : std::max({delay, poll_, announced_ ? 5 : 0.5});
    }
    next_.start(delay);
}

void RedisSearch::report(const redisReply& keys) {
    for (std::size_t i = 0; i < keys.elements; ++i) {
        auto key = text_of(*keys.element[i]);
        for (const std::string_view suffix : {":delayed", ":reserved", ":notify"}) {
            if (key.ends_with(suffix)) {
                key.remove_suffix(suffix.size());
                break;
            }
        }
        found_(std::string(key));
    }
}

} // namespace drover::queues
