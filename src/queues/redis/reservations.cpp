#include "queues/redis/reservations.hpp"

#include <cmath>

#include <fmt/core.h>
#include <hiredis/hiredis.h>

#include "bridge/redis_scripts.hpp"
#include "os/clock.hpp"

namespace drover::queues {

bool RedisReservations::handle_error(const redisReply& reply) {
    if (reply.type != REDIS_REPLY_ERROR)
        return false;
    const std::string error(text_of(reply).substr(0, 200));
    refused_(error);
    if (is_temporary_error(reply))
        connection_.drop(error);
    return is_temporary_error(reply);
}

void RedisReservations::renew(const std::string& key, const std::string& payload, Seconds retry_after) {
    const auto expiry = fmt::format("{:.0f}", std::ceil(os::unix_time() + retry_after));
    connection_.send({"EVAL", bridge::renew_script, "1", key + ":reserved", expiry, payload},
                     [this](const redisReply& reply) { handle_error(reply); });
}

void RedisReservations::hand_back(HandBack job) {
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
    connection_.send({"EVAL", bridge::hand_back_script, "2", job->key + ":reserved", job->key + ":delayed",
                      job->ticket, fmt::format("{:.0f}", std::floor(os::unix_time() + job->backoff)),
                      job->crash},
                     [this, job](const redisReply& reply) {
                         if (handle_error(reply))
                             return;
                         if (reply.type == REDIS_REPLY_INTEGER && reply.integer == 1)
                             job->on_returned();
                         pending_size_ -= job->ticket.size();
                         pending_.erase(job);
                     });
}

} // namespace drover::queues
