#include "config/handover.hpp"

#include "base/archive.hpp"

namespace drover::config {

static void serialize(Archive& archive, Balance& balance) {
    archive.by_position(balance, {Balance::automatic, Balance::simple, Balance::priority});
}

static void serialize(Archive& archive, HandBack& mode) {
    archive.by_position(mode, {HandBack::now, HandBack::retry_after});
}

static void serialize(Archive& archive, Restart& restart) {
    archive.by_position(restart, {Restart::always, Restart::on_failure, Restart::never});
}

void serialize(Archive& archive, LogFormat& format) {
    archive.by_position(format, {LogFormat::text, LogFormat::json});
}

void serialize(Archive& archive, Rate& rate) {
    archive.field("jobs", rate.jobs);
    archive.field("period", rate.period);
}

void serialize(Archive& archive, Queue& queue) {
    archive.field("name", queue.name);
    archive.field("weight", queue.weight);
    archive.field("min_workers", queue.min_workers);
    archive.field("max_workers", queue.max_workers);
    archive.field("fleet_max_workers", queue.fleet_max_workers);
    archive.field("max_wait", queue.max_wait);
    archive.field("max_backlog", queue.max_backlog);
    archive.field("rate", queue.rate);
}

static void serialize(Archive& archive, WorkOptions& work) {
    archive.field("connection", work.connection);
    archive.field("timeout", work.timeout);
    archive.field("tries", work.tries);
    archive.field("backoff", work.backoff);
    archive.field("sleep", work.sleep);
    archive.field("rest", work.rest);
    archive.field("force", work.force);
    archive.field("nice", work.nice);
    archive.field("max_crashes", work.max_crashes);
    archive.field("reclaim_memory", work.reclaim_memory);
    archive.field("args", work.args);
}

void serialize(Archive& archive, Pool& pool) {
    archive.field("name", pool.name);
    archive.field("queues", pool.queues);
    archive.field("balance", pool.balance);
    archive.field("min_workers", pool.min_workers);
    archive.field("max_workers", pool.max_workers);
    archive.field("idle_timeout", pool.idle_timeout);
    archive.field("max_jobs", pool.max_jobs);
    archive.field("max_time", pool.max_time);
    archive.field("memory", pool.memory);
    archive.field("kill_memory", pool.kill_memory);
    archive.field("stop_timeout", pool.stop_timeout);
    archive.field("kill_grace", pool.kill_grace);
    archive.field("pop_timeout", pool.pop_timeout);
    archive.field("poll", pool.poll);
    archive.field("max_wait", pool.max_wait);
    archive.field("max_backlog", pool.max_backlog);
    archive.field("fleet_max_workers", pool.fleet_max_workers);
    archive.field("work", pool.work);
    archive.field("hand_back", pool.hand_back);
    archive.field("leftover_timeout", pool.leftover_timeout);
}

void serialize(Archive& archive, Launch& launch) {
    archive.field("directory", launch.directory);
    archive.field("user", launch.user);
    archive.field("php", launch.php);
    archive.field("env", launch.env);
    archive.field("share_opcache", launch.share_opcache);
    archive.field("withheld", launch.withheld);
}

void serialize(Archive& archive, Alerts& alerts) {
    archive.field("webhook", alerts.webhook);
    archive.field("command", alerts.command);
    archive.field("min_failures", alerts.min_failures);
}

static void serialize(Archive& archive, Prune& prune) {
    archive.field("failed", prune.failed);
    archive.field("batches", prune.batches);
}

void serialize(Archive& archive, History& history) {
    archive.field("enabled", history.enabled);
    archive.field("keep", history.keep);
    archive.field("max_size", history.max_size);
}

void serialize(Archive& archive, Http& http) {
    archive.field("address", http.address);
    archive.field("port", http.port);
    archive.field("token", http.token);
    archive.field("read_token", http.read_token);
    archive.field("metrics_token", http.metrics_token);
    archive.field("hosts", http.hosts);
    archive.field("user", http.user);
}

static void serialize(Archive& archive, Fleet& fleet) {
    archive.field("enabled", fleet.enabled);
    archive.field("redis", fleet.redis);
    archive.field("host", fleet.host);
}

static void serialize(Archive& archive, Breaker& breaker) {
    archive.field("enabled", breaker.enabled);
    archive.field("failures", breaker.failures);
    archive.field("retry", breaker.retry);
    archive.field("max_retry", breaker.max_retry);
}

static void serialize(Archive& archive, JobRule& rule) {
    archive.field("pattern", rule.pattern);
    archive.field("rate", rule.rate);
    archive.field("max_running", rule.max_running);
    archive.field("breaker", rule.breaker);
}

static void serialize(Archive& archive, Schedule& schedule) {
    archive.field("enabled", schedule.enabled);
    archive.field("on_one_host", schedule.on_one_host);
}

void serialize(Archive& archive, App& app) {
    archive.field("name", app.name);
    archive.field("launch", app.launch);
    archive.field("follow_symlink", app.follow_symlink);
    archive.field("boot_timeout", app.boot_timeout);
    archive.field("template_timeout", app.template_timeout);
    archive.field("alerts", app.alerts);
    archive.field("prune", app.prune);
    archive.field("fleet", app.fleet);
    archive.field("names_user", app.names_user);
    archive.field("breaker", app.breaker);
    archive.field("jobs", app.jobs);
    archive.field("schedule", app.schedule);
}

void serialize(Archive& archive, LogFile& file) {
    archive.field("path", file.path);
    archive.field("max_size", file.max_size);
    archive.field("keep", file.keep);
}

void serialize(Archive& archive, Invocation& invocation) {
    archive.field("command", invocation.command);
    archive.field("directory", invocation.directory);
    archive.field("user", invocation.user);
    archive.field("env", invocation.env);
    archive.field("umask", invocation.umask);
    archive.field("first_instance", invocation.first_instance);
    archive.field("withheld", invocation.withheld);
}

void serialize(Archive& archive, Program& program) {
    archive.field("name", program.name);
    archive.field("invocation", program.invocation);
    archive.field("count", program.count);
    archive.field("order", program.order);
    archive.field("autostart", program.autostart);
    archive.field("restart", program.restart);
    archive.field("exit_codes", program.exit_codes);
    archive.field("stop_signal", program.stop_signal);
    archive.field("stop_group", program.stop_group);
    archive.field("stop_timeout", program.stop_timeout);
    archive.field("restart_on_deploy", program.restart_on_deploy);
}

} // namespace drover::config
