// On the wire each message has a `type`, and most have their main value in `text`. That is format 1: workers
// from before an upgrade go on sending it.

#include "bridge/protocol/messages.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "bridge/protocol/fields.hpp"

namespace drover::bridge {
namespace {

using Parsed = std::optional<Message>;

TlsSettings read_tls(const Fields& fields) {
    return {.peer_name = fields.text("tls_peer_name"),
            .verifies_peer = fields.flag("tls_verify_peer"),
            .verifies_name = fields.flag("tls_verify_peer_name"),
            .allows_self_signed = fields.flag("tls_allow_self_signed"),
            .sends_name = fields.flag("tls_sni"),
            .trusts_system = fields.flag("tls_system_cas"),
            .ca_file = fields.text("tls_cafile"),
            .certificate_file = fields.text("tls_local_cert"),
            .key_file = fields.text("tls_local_pk")};
}

Parsed read_ready(const Fields& fields) {
    // With TLS two keys have other names, which a master that knows no TLS passes over.
    const bool has_tls = fields.has("tls_host");
    const RedisAddress redis{.host = fields.text(has_tls ? "tls_host" : "host"),
                             .port = fields.count("port"),
                             .username = fields.text("username"),
                             .password = fields.text("password"),
                             .database = fields.count("database"),
                             .tls = has_tls ? std::optional(read_tls(fields)) : std::nullopt};
    const QueueConnection connection{.name = fields.text("connection"),
                                     .driver = fields.text("driver"),
                                     .default_queue = fields.text("queue"),
                                     .redis = redis,
                                     .key_prefix = fields.text(has_tls ? "tls_prefix" : "prefix"),
                                     .place = fields.text("place"),
                                     .poll = std::max(0.1, fields.number("poll", 60)),
                                     .pausable = fields.flag("pausable")};
    Ready ready{connection, fields.text(), fields.memory()};
    if (const auto holds = fields.text("holds"); !holds.empty())
        ready.hold_support = holds == "classes" ? policy::HoldSupport::classes : policy::HoldSupport::queues;
    return ready;
}

Parsed read_standby(const Fields& fields) {
    if (fields.text() == "memory")
        return OnStandby{policy::Reason::memory};
    if (fields.text() == "max_jobs")
        return OnStandby{policy::Reason::max_jobs};
    return OnStandby{};
}

Parsed read_job(const Fields& fields) {
    policy::Job job{.id = fields.text("id", 100),
                    .name = fields.text("name", 300),
                    .queue = fields.text("queue", 300),
                    .attempt = fields.count("attempt"),
                    .timeout = fields.span("timeout"),
                    .interruptible = fields.flag("interruptible"),
                    .started = fields.time("started"),
                    .due = fields.time("due"),
                    .cpu_before = fields.span("cpu"),
                    .was_held = fields.flag("was_held")};
    Reservation reservation{.number = fields.count("number"),
                            .backoff = fields.span("backoff"),
                            .retry_after = fields.span("lease"),
                            .length = static_cast<std::size_t>(fields.count("length")),
                            .ticket = fields.text("text", line_limit),
                            .is_last_try = fields.flag("last_try"),
                            .retry_until = fields.time("retry_until")};
    return JobStarted{std::move(job), std::move(reservation), fields.text("tags", 500)};
}

Parsed read_attempt(const Fields& fields) {
    return Attempt{.number = fields.count("number"),
                   .timed_out = fields.flag("timed_out"),
                   .holds_something = fields.flag("must_wait"),
                   .locks = fields.text("locks", 16'000),
                   .tags = fields.text("tags", 500)};
}

Parsed read_done(const Fields& fields) {
    static const std::map<std::string, JobOutcome> outcomes{
        {"done", JobOutcome::done}, {"released", JobOutcome::released}, {"failed", JobOutcome::failed}};
    const auto outcome = outcomes.find(fields.text());
    if (outcome == outcomes.end())
        return std::nullopt;
    return JobFinished{.outcome = outcome->second,
                       .memory = fields.memory(),
                       .at = fields.time("at"),
                       .tags = fields.text("tags", 500),
                       .error = fields.text("error", 300),
                       .has_run = !fields.flag("not_run")};
}

Parsed read_trimmed(const Fields& fields) {
    return MemoryTrimmed{
        {.at_boot = fields.memory("at_boot"), .peak = fields.memory("peak"), .now = fields.memory()}};
}

Parsed read_light(const Fields& fields) {
    return LightProbeSettings{fields.text("extension_dir"), fields.text("text", 64 << 10)};
}

Parsed read_paused(const Fields& fields) {
    // The list is acted on and dropped, so only the length of a line bounds it.
    const auto names = split(fields.text("queues", line_limit), ',');
    return PausedQueues{{names.begin(), names.end()}};
}

Parsed read_depth(const Fields& fields) {
    const policy::DepthReading reading{.waiting = fields.count("waiting"),
                                       .oldest = fields.time("oldest"),
                                       .capped = fields.flag("capped"),
                                       .later = fields.flag("later"),
                                       .delayed = fields.count_or_unknown("delayed"),
                                       .lists_all_held = !fields.flag("some_held"),
                                       .is_setting_aside = fields.flag("setting_aside")};
    return QueueDepth{fields.text("queue"), reading};
}

policy::HeldReport read_held_report(const Fields& fields) {
    return {.group = fields.count("group"),
            .job_class = fields.text("class", 300),
            .jobs = fields.change("jobs"),
            .is_total = fields.flag("is_total")};
}

Parsed read_held(const Fields& fields) {
    return HeldJobs{fields.text("queue"), read_held_report(fields), fields.count("set_aside")};
}

Parsed read_held_depth(const Fields& fields) {
    return HeldDepth{fields.text("queue"), read_held_report(fields)};
}

template <class Type>
Parsed read_empty(const Fields& /*fields*/) {
    return Type{};
}

template <class Type>
Parsed read_text(const Fields& fields) {
    return Type{fields.text()};
}

const std::map<std::string, Parsed (*)(const Fields&)> readers{
    {"ready", read_ready},
    {"waiting", read_standby},
    {"idle", [](const Fields& fields) -> Parsed { return Idle{fields.text() == "maintenance"}; }},
    {"popping", read_empty<Popping>},
    {"ask", read_empty<AsksForPermit>},
    {"held", read_held},
    {"missing", [](const Fields& fields) -> Parsed { return ClassMissing{fields.text("text", 300)}; }},
    {"pop_error", read_text<PopError>},
    {"job", read_job},
    {"attempt", read_attempt},
    {"settled", read_empty<ReservationEnded>},
    {"done", read_done},
    {"timeout", [](const Fields& fields) -> Parsed { return TimedOut{fields.text() == "failed"}; }},
    {"warning", [](const Fields& fields) -> Parsed { return Warning{fields.text("text", 600)}; }},
    {"stamp", read_text<RestartStamp>},
    {"paused", read_paused},
    {"trimmed", read_trimmed},
    {"opcache", [](const Fields& fields) -> Parsed { return OpcacheSpoiled{fields.text() == "full"}; }},
    {"quit", read_text<Quitting>},
    {"fatal", read_text<FatalError>},
    {"template", read_text<TemplateReady>},
    {"needs_socket", read_empty<NeedsSocket>},
    {"fork_failed", read_text<ForkFailed>},
    {"depth", read_depth},
    {"held_depth", read_held_depth},
    {"found", read_text<QueueFound>},
    {"answer", [](const Fields& fields) -> Parsed { return RequestDone{fields.text() == "yes"}; }},
    {"refusal", read_text<RequestFailed>},
    {"light", read_light},
    {"needs_app", read_empty<NeedsApp>},
};

} // namespace

std::vector<std::string> message_types() {
    std::vector<std::string> names;
    names.reserve(readers.size());
    for (const auto& entry : readers)
        names.push_back(entry.first);
    return names;
}

std::optional<Message> parse_message(std::string_view line) {
    try {
        const Json object = parse_flat_object(line);
        const auto reader = readers.find(object.value("type", ""));
        if (reader == readers.end())
            return std::nullopt;
        return reader->second(Fields(object));
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

} // namespace drover::bridge
