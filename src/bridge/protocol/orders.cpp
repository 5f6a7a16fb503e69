#include "bridge/protocol/orders.hpp"

#include "base/json.hpp"
#include "bridge/protocol/messages.hpp"
#include "bridge/redis_scripts.hpp"

namespace drover::bridge {
namespace {

/// By this marker the next worker knows to apply failOnTimeout and maxExceptions. Crashes.php has it too.
constexpr const char* hung_marker = "hung: ";
constexpr std::size_t crash_cause_limit = 500;

std::string order_without_fields(std::string_view type) {
    return R"({"type":")" + std::string(type) + "\"}\n";
}

/// The ticket follows the line as it is, since escaping a large one would hold up the master.
std::string reservation_request(const char* type, const std::string& queue, const std::string& ticket,
                                Seconds seconds, const std::string& crash) {
    const Json request{{"type", type},
                       {"queue", queue},
                       {"ticket_length", ticket.size()},
                       {"seconds", static_cast<long>(seconds)},
                       {"crash", crash}};
    return to_line(request) + ticket;
}

} // namespace

std::string attached_order() {
    return order_without_fields("attached");
}

std::string admit_order(const std::string& queues, int max_jobs, const config::Pool& pool,
                        const std::string& directory, bool is_rolled_back) {
    return to_line({{"type", "admit"},
                    {"queues", queues},
                    {"max_jobs", max_jobs},
                    {"memory", pool.memory},
                    {"max_time", pool.max_time},
                    {"directory", directory},
                    {"rolled_back", is_rolled_back}});
}

std::string holds_order(const policy::HoldRules& rules) {
    const bool asks = rules.asks_before_each_pop();
    return to_line({{"type", "holds"},
                    {"classes", rules.classes},
                    {"asks", asks},
                    {"asks_after_failure", rules.asks_after_failure},
                    {"redis_script", asks ? std::string(hold_functions) + hold_pop_script : ""}});
}

std::string permit_order(const policy::Permit& permit) {
    Json order{{"type", "permit"}, {"skipped", permit.skipped}};
    if (permit.group)
        order["take"] = {{"queue", permit.queue},
                         {"group", *permit.group},
                         {"class", permit.job_class},
                         {"untried", permit.prefers_untried}};
    return to_line(order);
}

std::string recall_order() {
    return order_without_fields("recall");
}

std::string wake_order() {
    return order_without_fields("wake");
}

std::string leave_order(policy::Reason reason) {
    return to_line({{"type", "leave"}, {"reason", policy::name_of(reason)}});
}

std::string check_pauses_order(const std::vector<std::string>& queues) {
    std::string list;
    for (const auto& queue : queues) {
        if (list.size() >= line_limit / 8)
            break;
        list.append(list.empty() ? "" : ",").append(queue);
    }
    return to_line({{"type", "check"}, {"queues", list}});
}

std::string fork_order(const std::string& token, const std::vector<std::string>& arguments) {
    return to_line({{"type", "fork"}, {"token", token}, {"arguments", arguments}});
}

std::string scripts_request() {
    return to_line({{"type", "scripts"},
                    {"depth", std::string(hold_functions) + depth_script},
                    {"renew", renew_script},
                    {"hand_back", hand_back_script}});
}

std::string light_settings_request() {
    return order_without_fields("light");
}

std::string connect_request(const std::string& connection) {
    return to_line({{"type", "connect"}, {"connection", connection}});
}

std::string read_request(const std::vector<std::string>& queues, const std::vector<std::string>& blocked) {
    return to_line({{"type", "read"}, {"queues", queues}, {"blocked", blocked}});
}

std::string find_request(const std::vector<std::string>& patterns) {
    return to_line({{"type", "find"}, {"patterns", patterns}});
}

std::string renew_request(const std::string& queue, const std::string& ticket, Seconds retry_after) {
    return reservation_request("renew", queue, ticket, retry_after, "");
}

std::string hand_back_request(const std::string& queue, const std::string& ticket, Seconds delay,
                              const std::string& crash) {
    return reservation_request("hand_back", queue, ticket, delay, crash);
}

std::string crash_cause(policy::Reason reason, const std::string& cause) {
    auto text = (reason == policy::Reason::hung ? hung_marker + cause : cause).substr(0, crash_cause_limit);
    // Laravel decodes the payload as UTF-8, and a cause is cut from arbitrary output.
    for (char& c : text) {
        if (static_cast<unsigned char>(c) >= 128)
            c = '?';
    }
    return text;
}

} // namespace drover::bridge
