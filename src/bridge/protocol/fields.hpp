#pragma once

#include <algorithm>

#include "base/json.hpp"
#include "base/units.hpp"

namespace drover::bridge {

/// Reads a message's values, each within bounds, because the master keeps them.
class Fields {
public:
    explicit Fields(const Json& object) : object_(object) {}

    [[nodiscard]] std::string text(const char* key = "text", std::size_t limit = 2000) const {
        return object_.value(key, "").substr(0, limit);
    }
    [[nodiscard]] bool has(const char* key) const { return object_.contains(key); }
    [[nodiscard]] bool flag(const char* key) const { return object_.value(key, false); }
    [[nodiscard]] double number(const char* key, double most) const {
        return std::clamp(object_.value(key, 0.0), 0.0, most);
    }
    [[nodiscard]] int count(const char* key) const { return static_cast<int>(number(key, 2e9)); }
    [[nodiscard]] int count_or_unknown(const char* key) const {
        return object_.value(key, 0.0) < 0 ? -1 : count(key);
    }
    [[nodiscard]] int change(const char* key) const {
        return static_cast<int>(std::clamp(object_.value(key, 0.0), -2e9, 2e9));
    }
    [[nodiscard]] Seconds span(const char* key) const { return number(key, 1e9); }
    [[nodiscard]] Seconds time(const char* key) const { return number(key, 1e12); }
    [[nodiscard]] Bytes memory(const char* key = "memory") const {
        return static_cast<Bytes>(number(key, 1e13));
    }

private:
    const Json& object_;
};

} // namespace drover::bridge
