#include "queues/redis_reservations.hpp"

#include <cmath>

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include "os/clock.hpp"
#include "queues/redis_scripts.hpp"

namespace drover::queues {

void RedisReservations::renew(const std::string& key, const std::string& payload, Seconds lease) {
    connection_.send(
        {"ZADD", key + ":reserved", "XX", fmt::format("{:.0f}", std::ceil(os::unix_time() + lease)), payload},
        [this](const redisReply& reply) {
            if (is_passing(reply))
                connection_.drop(std::string(text_of(reply).substr(0, 200)));
        });
}

void RedisReservations::hand_back(HandBack job) {
    if (pending_size_ + job.ticket.size() > hand_back_limit)
        return;
    pending_size_ += job.ticket.size();
    const auto entry = pending_.insert(pending_.end(), std::move(job));
    if (connection_.is_up())
        send(entry);
}

void RedisReservations::connection_up() {
    for (auto job = pending_.begin(); job != pending_.end(); ++job)
        send(job);
}

void RedisReservations::send(std::list<HandBack>::iterator job) {
    connection_.send({"EVAL", hand_back_script, "2", job->key + ":reserved", job->key + ":delayed",
                      job->ticket, fmt::format("{:.0f}", std::floor(os::unix_time() + job->backoff)),
                      job->crash},
                     [this, job](const redisReply& reply) {
                         if (is_passing(reply))
                             return connection_.drop(std::string(text_of(reply).substr(0, 200)));
                         if (reply.type == REDIS_REPLY_INTEGER && reply.integer == 1)
                             job->on_returned();
                         pending_size_ -= job->ticket.size();
                         pending_.erase(job);
                     });
}

} // namespace drover::queues
