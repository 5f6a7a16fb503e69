// The handover is one object in CBOR, which keeps text that is not UTF-8. A key that is missing keeps its
// default, so one may be added. To rename or remove a key needs a new format number, and a migration in
// read_handover().

#include "master/upgrade/handover.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>

#include "fleet/handover.hpp"
#include "jobs/handover.hpp"
#include "os/files.hpp"
#include "programs/handover.hpp"
#include "queues/handover.hpp"
#include "schedule/handover.hpp"
#include "telemetry/handover.hpp"
#include "web/handover.hpp"
#include "workers/handover.hpp"

namespace drover::config {

static void serialize(Archive& archive, Trust& trust) {
    archive.by_position(trust, {Trust::anyone, Trust::own_files});
}

} // namespace drover::config

namespace drover::master {
namespace {

constexpr int handover_format = 1;

/// For a version that did not record whether its file was named.
config::Trust trust_from_arguments(const Settings& settings) {
    const char* variable = std::getenv("DROVER_CONFIG");
    const auto names_file = [](const std::string& word) {
        return word.starts_with("-c") || word.starts_with("--config");
    };
    const bool is_named = (variable && *variable) || settings.file == config::system_file ||
                          std::ranges::any_of(settings.arguments, names_file);
    return is_named ? config::Trust::anyone : config::Trust::own_files;
}

void keep_across_exec(const std::vector<int>& descriptors, bool keep) {
    for (const int fd : descriptors)
        fcntl(fd, F_SETFD, keep ? 0 : FD_CLOEXEC);
}

} // namespace

static void serialize(Archive& archive, Settings& settings) {
    archive.field("file", settings.file);
    archive.field("directory", settings.directory);
    archive.field("socket", settings.socket);
    archive.field("state_directory", settings.state_directory);
    archive.field("places_in_file", settings.places_in_file);
    archive.field("binary", settings.binary);
    archive.field("arguments", settings.arguments);
    archive.field("started", settings.started);
    archive.field("trust", settings.trust);
    if (archive.is_reading() && !archive.has("trust"))
        settings.trust = trust_from_arguments(settings);
}

static void serialize(Archive& archive, Handover& handover) {
    archive.field("version", handover.version);
    archive.field("settings", handover.settings);
    archive.field("lock", handover.lock);
    archive.field("listener", handover.listener);
    archive.field("caller", handover.caller);
    archive.field("old_binary", handover.old_binary);
    archive.field("descriptor_limit", handover.descriptor_limit);
    archive.field("host", handover.host);
    archive.field("secrets", handover.host.secrets);
    archive.field("paused", handover.pauses.pools);
    archive.field("holds", handover.pauses.holds);
    archive.field("log", handover.log);
    archive.field("figures", handover.statistics);
    archive.field("history", handover.history);
    // Each of these adds keys of its own to the same object.
    archive.whole(handover.alerts);
    archive.whole(handover.brokers);
    archive.whole(handover.workers);
    archive.whole(handover.programs);
    archive.whole(handover.fleets);
    archive.whole(handover.scheduler);
    archive.whole(handover.dashboard);
    if (archive.is_reading()) {
        handover.host.started = handover.settings.started;
        handover.has_secrets = archive.has("secrets");
    }
}

std::vector<int> Handover::descriptors() const {
    std::vector<int> all{lock, listener, caller, old_binary, dashboard.listener};
    std::ranges::copy(workers.descriptors(), std::back_inserter(all));
    std::ranges::copy(programs.descriptors(), std::back_inserter(all));
    std::ranges::copy(scheduler.descriptors(), std::back_inserter(all));
    std::erase(all, -1);
    return all;
}

os::Fd write_handover(const Handover& handover) {
    Json json = Archive::write(handover);
    json["format"] = handover_format;
    std::string bytes;
    Json::to_cbor(json, bytes);
    return os::memory_file(bytes);
}

Handover read_handover(int fd) {
    const Json json = Json::from_cbor(os::read_file(fd, 1 << 30));
    if (json.at("format") != handover_format)
        throw std::runtime_error(fmt::format("version {} cannot take over from the later {}", DROVER_VERSION,
                                             json.value("version", "")));
    return Archive::read<Handover>(json);
}

void execute_master(const std::string& binary, int binary_fd, const Handover& handover, int state) {
    auto kept = handover.descriptors();
    kept.push_back(state);
    std::vector<char*> argv;
    argv.reserve(handover.settings.arguments.size() + 1);
    for (const auto& argument : handover.settings.arguments)
        argv.push_back(const_cast<char*>(argument.c_str()));
    argv.push_back(nullptr);
    keep_across_exec(kept, true);
    setenv(handover_variable, std::to_string(state).c_str(), 1);
    if (binary_fd >= 0)
        fexecve(binary_fd, argv.data(), environ);
    else
        execv(binary.c_str(), argv.data());
    const int error = errno;
    unsetenv(handover_variable);
    keep_across_exec(kept, false);
    throw std::system_error(error, std::generic_category(), "execute " + binary);
}

} // namespace drover::master
