#pragma once

#include "support/web.hpp"

namespace e2e {

/// A site that is asked about its jobs.
struct JobSite : WebSite {
    /// `words` follow `drover jobs`.
    [[nodiscard]] Json jobs_json(Words words) const {
        words.insert(words.begin(), "jobs");
        words.emplace_back("--json");
        const auto text = must(words);
        // A slow change also prints its progress.
        return Json::parse(text.substr(text.find('{')));
    }

    [[nodiscard]] Json listed(const Words& filters = {}) const { return jobs_json(filters)["jobs"]; }
    [[nodiscard]] std::size_t found(const Words& filters = {}) const { return listed(filters).size(); }

    [[nodiscard]] Json only(const Words& filters) const {
        const Json jobs = listed(filters);
        REQUIRE(jobs.size() == 1);
        return jobs[0];
    }

    [[nodiscard]] std::string id_of(const Words& filters) const { return only(filters)["id"]; }
    [[nodiscard]] Json shown(const std::string& id) const { return jobs_json({"show", id}); }

    [[nodiscard]] long counted(Words filters = {}) const {
        filters.insert(filters.begin(), "count");
        return jobs_json(filters)["total"];
    }

    /// Starts a master whose pool takes no job until `resume`.
    void start_paused(const std::string& pools) {
        start(pools);
        must({"pause"});
    }

    /// The ids of the jobs that have started, in that order.
    Words order_of_starts() {
        Words ids;
        for (const Json& start : starts())
            ids.push_back(start["id"]);
        return ids;
    }
};

} // namespace e2e
