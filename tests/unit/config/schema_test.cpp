// Keeps config/drover.schema.json in step with the parser.

#include <algorithm>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "config/files.hpp"

namespace {

using namespace drover;

/// A map with fixed keys: where the schema describes it, and where it stands in SchemaFiles::base.
struct Place {
    std::string in_schema;
    std::string in_file;
};

struct SchemaFiles : test::ConfigFiles {
    using Json = nlohmann::json;

    const Json schema = Json::parse(std::ifstream(SOURCE_ROOT "/config/drover.schema.json"));
    const Json base = Json::parse(R"({"log": {"file": "log"}, "http": {"listen": 9750}, "apps": {"shop": {
        "fleet": {"redis": {"host": "localhost"}},
        "schedule": {"hosts": "one"},
        "breaker": {},
        "directory": ".", "user": "nobody", "php": "sh", "programs": {"clock": {"command": "sh"}},
        "pools": {"main": {}, "named": {"queues": [{"name": "high"}], "max_workers": 10000}}}}})");
    const std::vector<Place> places{{"", ""},
                                    {"/definitions/log", "/log"},
                                    {"/definitions/http", "/http"},
                                    {"/definitions/alerts", "/alerts"},
                                    {"/definitions/history", "/history"},
                                    {"/definitions/prune", "/apps/shop/prune"},
                                    {"/definitions/fleet", "/apps/shop/fleet"},
                                    {"/definitions/schedule", "/apps/shop/schedule"},
                                    {"/definitions/redis", "/apps/shop/fleet/redis"},
                                    {"/definitions/program", "/apps/shop/programs/clock"},
                                    {"/definitions/breaker", "/apps/shop/breaker"},
                                    {"/definitions/job", "/apps/shop/jobs/A"},
                                    {"/definitions/app", "/apps/shop"},
                                    {"/definitions/pool", "/apps/shop/pools/main"},
                                    {"/definitions/queue", "/apps/shop/pools/named/queues/0"}};

    [[nodiscard]] const Json& keys_of(const Place& place) const {
        return schema.at(Json::json_pointer(place.in_schema + "/properties"));
    }

    /// JSON is YAML too.
    [[nodiscard]] std::string with(const Place& place, const std::string& key, const Json& value) const {
        Json file = base;
        file[Json::json_pointer(place.in_file + "/" + key)] = value;
        return file.dump();
    }

    /// The parser answers a key that is like none of its own with the whole list.
    [[nodiscard]] std::set<std::string> parser_keys(const Place& place) const {
        const auto said = problems(load(with(place, "zzzzzzzzzzzzzzzz", 1)));
        const std::string lead = "the keys here are ";
        REQUIRE_MESSAGE(said.find(lead) != std::string::npos, said);
        std::set<std::string> keys;
        for (const auto& key : split(split(said.substr(said.find(lead) + lead.size()), '\n').at(0), ','))
            keys.emplace(trim(key));
        return keys;
    }
};

} // namespace

TEST_CASE_FIXTURE(SchemaFiles, "the schema describes each of the parser's keys, and no other") {
    for (const auto& place : places) {
        INFO("in #", place.in_schema);
        const auto known = parser_keys(place);
        for (const auto& key : known)
            CHECK_MESSAGE(keys_of(place).contains(key), "the schema lacks ", key);
        for (const auto& entry : keys_of(place).items()) {
            CHECK_MESSAGE(known.contains(entry.key()), "the parser lacks ", entry.key());
            CHECK_MESSAGE(entry.value().contains("description"), "no description of ", entry.key());
        }
    }
}

TEST_CASE_FIXTURE(SchemaFiles, "every map with fixed keys in the schema is compared with the parser") {
    const Json leaves = schema.flatten();
    for (const auto& leaf : leaves.items()) {
        const Json::json_pointer pointer(leaf.key());
        if (pointer.back() == "additionalProperties" && leaf.value() == false)
            CHECK_MESSAGE(
                std::ranges::count(places, pointer.parent_pointer().to_string(), &Place::in_schema) == 1,
                "`places` lacks ", pointer.parent_pointer().to_string());
    }
}

TEST_CASE_FIXTURE(SchemaFiles, "the schema's defaults, choices, examples and bounds are the parser's") {
    for (const auto& place : places) {
        for (const auto& entry : keys_of(place).items()) {
            const std::string& key = entry.key();
            const Json& rules = entry.value();
            INFO(key, " in #", place.in_schema);
            if (rules.contains("default"))
                CHECK((good(with(place, key, rules["default"])) == good(base.dump())));
            for (const auto* list : {"/examples", "/anyOf/0/enum"}) {
                for (const auto& value : rules.value(Json::json_pointer(list), Json::array()))
                    CHECK(problems(load(with(place, key, value))) == std::string());
            }
            if (rules.contains("maximum"))
                refuses(with(place, key, rules["maximum"].get<long>() + 1),
                        fmt::format("from {} to {},", rules["minimum"].dump(), rules["maximum"].dump()));
        }
    }
}
