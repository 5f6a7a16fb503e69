#include "bridge/messages.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "bridge/redis_scripts.hpp"

namespace drover::bridge {
namespace {

using Type = Message::Type;

const std::map<std::string, Type> types{{"ready", Type::ready},
                                        {"waiting", Type::waiting},
                                        {"idle", Type::idle},
                                        {"job", Type::job},
                                        {"done", Type::done},
                                        {"stamp", Type::stamp},
                                        {"pop_error", Type::pop_error},
                                        {"opcache", Type::opcache},
                                        {"timeout", Type::timeout},
                                        {"quit", Type::quit},
                                        {"fatal", Type::fatal},
                                        {"attempt", Type::attempt},
                                        {"popping", Type::popping},
                                        {"warning", Type::warning},
                                        {"template", Type::template_ready},
                                        {"needs_socket", Type::needs_socket},
                                        {"fork_failed", Type::fork_failed},
                                        {"settled", Type::settled},
                                        {"paused", Type::paused},
                                        {"depth", Type::depth},
                                        {"found", Type::found},
                                        {"answer", Type::answer},
                                        {"refusal", Type::refusal}};

/// Cut to a size, because the master keeps it.
std::string text_of(const Json& object, const char* key, std::size_t limit = 2000) {
    return object.value(key, "").substr(0, limit);
}

double number_of(const Json& object, const char* key, double most) {
    return std::clamp(object.value(key, 0.0), 0.0, most);
}

int count_of(const Json& object, const char* key) {
    return static_cast<int>(number_of(object, key, 2e9));
}

queues::Broker broker_of(const Json& object) {
    return {text_of(object, "connection"),
            text_of(object, "driver"),
            text_of(object, "queue"),
            {text_of(object, "host"), count_of(object, "port"), text_of(object, "username"),
             text_of(object, "password"), count_of(object, "database")},
            text_of(object, "prefix"),
            std::max(0.1, number_of(object, "poll", 60)),
            object.value("pausable", false)};
}

void read_job(const Json& object, Message& message) {
    message.job = {text_of(object, "id", 100),         text_of(object, "name", 300),
                   text_of(object, "queue", 300),      count_of(object, "attempt"),
                   number_of(object, "timeout", 1e9),  object.value("interruptible", false),
                   number_of(object, "started", 1e12), number_of(object, "due", 1e12)};
    message.reservation = {count_of(object, "number"),
                           number_of(object, "backoff", 1e9),
                           number_of(object, "lease", 1e9),
                           static_cast<std::size_t>(count_of(object, "length")),
                           object.value("text", ""),
                           object.value("last_try", false),
                           number_of(object, "retry_until", 1e12)};
}

void read_depth(const Json& object, Message& message) {
    message.text = text_of(object, "queue");
    message.reading = {count_of(object, "waiting"), number_of(object, "oldest", 1e12),
                       object.value("capped", false), object.value("later", false),
                       object.value("delayed", 0.0) < 0 ? -1 : count_of(object, "delayed")};
}

} // namespace

std::vector<std::string> message_types() {
    std::vector<std::string> names;
    names.reserve(types.size());
    for (const auto& entry : types)
        names.push_back(entry.first);
    return names;
}

std::optional<Message> parse_message(std::string_view line) {
    try {
        const Json object = parse_flat_object(line);
        const auto type = types.find(object.value("type", ""));
        if (type == types.end())
            return std::nullopt;
        Message message{type->second, text_of(object, "text"),
                        static_cast<Bytes>(number_of(object, "memory", 1e13)), number_of(object, "at", 1e12)};
        if (message.type == Type::ready)
            message.broker = broker_of(object);
        else if (message.type == Type::job)
            read_job(object, message);
        else if (message.type == Type::attempt)
            message.attempt = {count_of(object, "number"), object.value("timed_out", false),
                               object.value("must_wait", false), text_of(object, "locks", 16'000)};
        else if (message.type == Type::paused)
            message.text = object.value("queues", "");
        else if (message.type == Type::depth)
            read_depth(object, message);
        else if (message.type == Type::done && message.text != "done" && message.text != "released" &&
                 message.text != "failed")
            return std::nullopt;
        if (message.type == Type::done) {
            message.tags = text_of(object, "tags", 500);
            message.error = text_of(object, "error", 300);
        }
        return message;
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

std::optional<Record> parse_record(std::string_view content) {
    const auto take = [&content](Type type) -> std::optional<Message> {
        const auto end = content.substr(0, line_limit).find('\n');
        auto message = end == std::string_view::npos ? std::nullopt : parse_message(content.substr(0, end));
        content.remove_prefix(end + 1);
        return message && message->type == type ? message : std::nullopt;
    };
    const auto ready = take(Type::ready);
    auto job = take(Type::job);
    if (!ready || !job)
        return std::nullopt;
    // What follows the ticket may be left over from an earlier job.
    job->reservation.ticket =
        content.size() < job->reservation.length ? "" : content.substr(0, job->reservation.length);
    content.remove_prefix(std::min(content.size(), job->reservation.length));
    Record record{ready->broker, job->job, std::move(job->reservation)};
    if (const auto last = take(Type::attempt); last && last->attempt.number == record.reservation.number)
        record.attempt = last->attempt;
    return record;
}

std::string admit_order(const std::string& queues, int max_jobs, const config::Pool& pool,
                        const std::string& directory) {
    return to_line({{"type", "admit"},
                    {"queues", queues},
                    {"max_jobs", max_jobs},
                    {"memory", pool.memory},
                    {"max_time", pool.max_time},
                    {"directory", directory}});
}

std::string leave_order(policy::Reason reason) {
    return to_line({{"type", "leave"}, {"reason", policy::name_of(reason)}});
}

std::string fork_order(const std::string& token, const std::vector<std::string>& arguments) {
    return to_line({{"type", "fork"}, {"token", token}, {"arguments", arguments}});
}

std::string check_order(const std::string& queues) {
    return to_line({{"type", "check"}, {"queues", queues}});
}

std::string scripts_request() {
    return to_line({{"type", "scripts"},
                    {"depth", queues::depth_script},
                    {"renew", queues::renew_script},
                    {"hand_back", queues::hand_back_script}});
}

std::string read_request(const std::vector<std::string>& queues) {
    return to_line({{"type", "read"}, {"queues", queues}});
}

std::string find_request(const std::vector<std::string>& patterns) {
    return to_line({{"type", "find"}, {"patterns", patterns}});
}

std::string reservation_request(const char* type, const std::string& queue, const std::string& ticket,
                                Seconds seconds, const std::string& crash) {
    return to_line({{"type", type},
                    {"queue", queue},
                    {"ticket_length", ticket.size()},
                    {"seconds", static_cast<long>(seconds)},
                    {"crash", crash}}) +
           ticket;
}

std::string plain_order(std::string_view type) {
    return R"({"type":")" + std::string(type) + "\"}\n";
}

} // namespace drover::bridge
