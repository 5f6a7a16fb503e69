#include <cstdint>
#include <cstdlib>

#include "base/text.hpp"
#include "config/load.hpp"
#include "policy/configure.hpp"
#include "policy/plan.hpp"

using namespace drover;

/// Any file is either refused with a reason, or is one that the policy can run.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string text(reinterpret_cast<const char*>(data), size);
    // It would read whatever files the input names.
    if (lower(text).find("include") != std::string::npos)
        return 0;
    const auto loaded = config::load_text(text, SOURCE_ROOT "/tests/app/drover.yaml");
    if (loaded.problems.has_errors()) {
        if (loaded.problems.lines().empty())
            std::abort();
        return 0;
    }
    policy::Host host;
    policy::configure(host, loaded.config, [](const std::string& path) { return path; });
    policy::plan(host, {2, [] { return 1000 * megabyte; }}, 0);
    if (host.apps.size() != loaded.config.apps.size() ||
        (host.apps.empty() && loaded.config.programs.empty()) ||
        !policy::configure(host, loaded.config, [](const std::string& path) { return path; }).lines.empty())
        std::abort();
    return 0;
}
