#include "queues/redis/search.hpp"

#include <algorithm>

#include <hiredis/hiredis.h>

#include "os/clock.hpp"

namespace drover::queues {
namespace {

/// For each second that a SCAN command takes, the search rests this long before the next.
constexpr double rest_with_tracking = 200;
constexpr double rest_without_tracking = 20;
constexpr double rest_in_fast_round = 1;
constexpr Seconds longest_scan_rest = 2;
/// The least time between two rounds, each of which scans the whole database.
constexpr Seconds round_gap_with_tracking = 5;
constexpr Seconds round_gap_without_tracking = 0.5;
constexpr Seconds subscriber_ping_interval = 15;

/// A pattern for the keys that start with what all the prefixes have in common.
std::string glob_for(const std::vector<std::string>& sorted_prefixes) {
    const auto& first = sorted_prefixes.front();
    const std::string common(first.begin(), std::ranges::mismatch(first, sorted_prefixes.back()).in1);
    std::string glob;
    for (const char c : common) {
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
      found_(std::move(found)), next_scan_(loop, [this] { scan(); }) {}

void RedisSearch::look_for(const std::set<std::string>& prefixes, Seconds poll) {
    poll_ = poll;
    std::vector<std::string> shortest;
    for (const auto& prefix : prefixes) {
        if (shortest.empty() || !prefix.starts_with(shortest.back()))
            shortest.push_back(prefix);
    }
    if (shortest != prefixes_) {
        prefixes_ = shortest;
        subscriber_.reset();
        tracking_ = false;
    }
    // A changed pattern may match keys that the current round has passed, so a whole round must follow it.
    const bool is_mid_round = scanning_ || cursor_ != "0";
    fast_rounds_ = is_mid_round ? 2 : 1;
    next_scan_.start(0);
}

void RedisSearch::connection_up() {
    scanning_ = false;
    tracking_refused_ = false;
    cursor_ = "0";
    fast_rounds_ = 1;
    next_scan_.start(0);
}

void RedisSearch::subscribe() {
    const auto on_up = [this] {
        subscriber_->send({"CLIENT", "ID"}, [this](const redisReply& id) { start_tracking(id); });
    };
    const auto on_down = [this](const std::string& /*why*/) {
        tracking_ = false;
        next_scan_.within(1);
    };
    const auto on_pushed = [this](const redisReply& message) { on_invalidation(message); };
    subscriber_ = std::make_unique<RedisConnection>(loop_, address_, user_,
                                                    RedisConnection::Handlers{on_up, on_down, on_pushed});
}

void RedisSearch::start_tracking(const redisReply& client_id) {
    const auto id = std::to_string(client_id.integer);
    std::vector<std::string> command{"CLIENT", "TRACKING", "on", "REDIRECT", id, "BCAST"};
    for (const auto& prefix : prefixes_)
        command.insert(command.end(), {"PREFIX", prefix});
    subscriber_->send(
        command, [this](const redisReply& reply) { tracking_refused_ = reply.type == REDIS_REPLY_ERROR; });
    subscriber_->send({"SUBSCRIBE", "__redis__:invalidate"}, [this](const redisReply& reply) {
        tracking_refused_ = tracking_refused_ || reply.type != REDIS_REPLY_ARRAY;
        tracking_ = !tracking_refused_;
        if (tracking_) {
            // A whole new round finds the keys that appeared before tracking began.
            fast_rounds_ = 1;
            cursor_.clear();
            next_scan_.start(0);
        }
    });
}

void RedisSearch::on_invalidation(const redisReply& message) {
    // A published message holds its kind, its channel and then the keys.
    if (message.elements == 3)
        report(*message.element[2]);
}

void RedisSearch::scan() {
    if (prefixes_.empty() || scanning_ || !connection_.is_up())
        return;
    if (tracking_refused_)
        subscriber_.reset();
    else if (!subscriber_)
        subscribe();
    // Only a ping's deadline tells that the subscriber's connection has silently died.
    if (tracking_ && os::now() - last_ping_ > subscriber_ping_interval) {
        last_ping_ = os::now();
        // An invalidation can arrive ahead of the pong, and is then taken for the reply.
        subscriber_->send({"PING"}, [this](const redisReply& message) { on_invalidation(message); });
    }
    scanning_ = true;
    asked_at_ = os::now();
    if (cursor_.empty())
        cursor_ = "0";
    connection_.send({"SCAN", cursor_, "MATCH", glob_for(prefixes_), "COUNT", "1000"},
                     [this](const redisReply& reply) { on_scan_reply(reply); });
}

void RedisSearch::on_scan_reply(const redisReply& reply) {
    scanning_ = false;
    if (reply.type != REDIS_REPLY_ARRAY || reply.elements != 2) {
        error_ = "SCAN is refused: " + std::string(text_of(reply).substr(0, 200));
        cursor_ = "0";
        return next_scan_.start(1);
    }
    error_.clear();
    const Seconds took = os::now() - asked_at_;
    report(*reply.element[1]);
    if (cursor_.empty())
        return next_scan_.start(0);
    cursor_ = text_of(*reply.element[0]);
    Seconds delay = std::min(took * rest_factor(), longest_scan_rest);
    if (cursor_ == "0") {
        fast_rounds_ = std::max(0, fast_rounds_ - 1);
        const Seconds round_gap = tracking_ ? round_gap_with_tracking : round_gap_without_tracking;
        if (fast_rounds_ == 0)
            delay = std::max({delay, poll_, round_gap});
    }
    next_scan_.start(delay);
}

double RedisSearch::rest_factor() const {
    if (fast_rounds_ > 0)
        return rest_in_fast_round;
    return tracking_ ? rest_with_tracking : rest_without_tracking;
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
