#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>

#include "base/text.hpp"
#include "config/load.hpp"

namespace drover::test {

/// A temporary directory that holds an app.
class ConfigFiles {
public:
    ConfigFiles() : root(std::filesystem::temp_directory_path() / "drover-unit-XXXXXX") {
        REQUIRE(mkdtemp(root.data()));
        write("artisan", "");
    }
    ~ConfigFiles() { std::filesystem::remove_all(root); }
    ConfigFiles(const ConfigFiles&) = delete;
    ConfigFiles& operator=(const ConfigFiles&) = delete;

    void write(const std::string& name, const std::string& text) const {
        const std::filesystem::path path = root + "/" + name;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << text;
    }

    /// An app with `keys` on line 3. `sh` stands in for PHP, which these tests do not need.
    static std::string app(const std::string& keys) {
        return "apps:\n  shop: {directory: ., user: nobody, php: sh,\n    " + keys + "}\n";
    }
    static std::string pool(const std::string& keys) { return app("pools: {main: {" + keys + "}}"); }

    /// Every problem, one a line, with paths relative to the directory.
    [[nodiscard]] std::string problems(const config::Loaded& loaded) const {
        auto text = join(loaded.problems.lines(), "\n");
        for (auto at = text.find(root + "/"); at != std::string::npos; at = text.find(root + "/"))
            text.erase(at, root.size() + 1);
        return text;
    }

    [[nodiscard]] config::Loaded load(const std::string& text) const {
        return config::load_text(text, root + "/drover.yaml");
    }

    [[nodiscard]] config::Config good(const std::string& text) const {
        const auto loaded = load(text);
        REQUIRE(problems(loaded) == std::string());
        return loaded.config;
    }

    [[nodiscard]] config::Pool good_pool(const std::string& keys) const {
        return good(pool(keys)).apps.at(0).pools.at(0);
    }

    void refuses(const std::string& text, const std::string& expected) const {
        const auto loaded = load(text);
        const auto said = problems(loaded);
        INFO(text.substr(0, 300), "\nsaid: ", said, "\nexpected: ", expected);
        CHECK(loaded.problems.has_errors());
        CHECK(said.find(expected) != std::string::npos);
    }

    std::string root;
};

} // namespace drover::test
