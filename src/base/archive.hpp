#pragma once

// Formats that other versions or other programs read, such as the handover and `status --json`.
//
// A type's format is one function, `void serialize(Archive&, Type&)`, in that type's namespace. It spells out
// each key, and serves for both reading and writing. So a member can be renamed, and an enumeration
// reordered, without any change to the format.

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <stdexcept>

#include "base/json.hpp"

namespace drover {

template <class Value>
concept ScalarType = std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>;
template <class Value>
concept OptionalType = std::is_same_v<Value, std::optional<typename Value::value_type>>;
template <class Value>
concept PairType = std::is_same_v<Value, std::pair<typename Value::first_type, typename Value::second_type>>;
template <class Value>
concept MapType = std::is_object_v<typename Value::mapped_type>;
template <class Value>
concept MapByText = MapType<Value> && std::is_same_v<typename Value::key_type, std::string>;

class Archive {
public:
    template <class Value>
    static Json write(const Value& value) {
        Json json;
        // An archive that writes changes no value.
        Archive(nullptr, &json).whole(const_cast<Value&>(value));
        return json;
    }

    /// Throws std::exception for a wrong type or an unknown constant.
    template <class Value>
    static Value read(const Json& json) {
        Value value{};
        Archive(&json, nullptr).whole(value);
        return value;
    }

    [[nodiscard]] bool is_reading() const { return source_ != nullptr; }

    /// A key that is missing leaves the value as it is, so a later version may add keys.
    template <class Value>
    void field(const char* key, Value& value) {
        if (!is_reading())
            Archive(nullptr, &(*target_)[key]).whole(value);
        else if (has(key))
            Archive(&source_->at(key), nullptr).whole(value);
    }

    /// Only while reading.
    [[nodiscard]] bool has(const char* key) const { return source_->contains(key); }

    /// Stores the value without a key of its own. A struct then adds its keys to the present object.
    template <class Value>
    void whole(Value& value) {
        if constexpr (requires { serialize(*this, value); })
            serialize(*this, value);
        else if (is_reading())
            read_standard_type(value);
        else
            write_standard_type(value);
    }

    /// Stores a constant as its position in `constants`. Add new ones at the end.
    template <class Enum>
    void by_position(Enum& value, std::initializer_list<Enum> constants) {
        if (!is_reading()) {
            *target_ = std::ranges::find(constants, value) - constants.begin();
            return;
        }
        const auto position = source_->get<std::size_t>();
        if (position >= constants.size())
            throw_unknown();
        value = constants.begin()[position];
    }

    /// Stores a constant as the text that stands beside it.
    template <class Enum>
    void by_name(Enum& value, const std::vector<std::pair<Enum, const char*>>& names) {
        for (const auto& [constant, name] : names) {
            if (is_reading() ? *source_ != name : value != constant)
                continue;
            if (is_reading())
                value = constant;
            else
                *target_ = name;
            return;
        }
        throw_unknown();
    }

    /// Stores a constant as its `name_of()`.
    template <class Enum>
    void by_name(Enum& value, std::initializer_list<Enum> constants) {
        std::vector<std::pair<Enum, const char*>> names;
        for (const Enum constant : constants)
            names.emplace_back(constant, name_of(constant));
        by_name(value, names);
    }

private:
    Archive(const Json* source, Json* target) : source_(source), target_(target) {}

    [[noreturn]] void throw_unknown() const {
        throw std::runtime_error("this version does not know the value " +
                                 (source_ ? to_ascii(*source_) : ""));
    }

    /// A map with texts as keys becomes an object. Any other map becomes a list of pairs.
    template <class Value>
    void write_standard_type(const Value& value) {
        if constexpr (ScalarType<Value>) {
            *target_ = value;
        } else if constexpr (OptionalType<Value>) {
            *target_ = value ? write(*value) : Json();
        } else if constexpr (PairType<Value>) {
            target_->push_back(write(value.first));
            target_->push_back(write(value.second));
        } else if constexpr (MapByText<Value>) {
            *target_ = Json::object();
            for (const auto& [key, item] : value)
                (*target_)[key] = write(item);
        } else if constexpr (MapType<Value>) {
            *target_ = Json::array();
            for (const auto& [key, item] : value)
                target_->push_back(Json::array({write(key), write(item)}));
        } else {
            *target_ = Json::array();
            for (const auto& item : value)
                target_->push_back(write(item));
        }
    }

    template <class Value>
    void read_standard_type(Value& value) {
        if constexpr (ScalarType<Value>) {
            source_->get_to(value);
        } else if constexpr (OptionalType<Value>) {
            value.reset();
            if (!source_->is_null())
                value = read<typename Value::value_type>(*source_);
        } else if constexpr (PairType<Value>) {
            value.first = read<typename Value::first_type>(source_->at(0));
            value.second = read<typename Value::second_type>(source_->at(1));
        } else if constexpr (MapByText<Value>) {
            value.clear();
            for (const auto& [key, item] : source_->get_ref<const Json::object_t&>())
                value.emplace(key, read<typename Value::mapped_type>(item));
        } else if constexpr (MapType<Value>) {
            value.clear();
            for (const Json& item : source_->get_ref<const Json::array_t&>())
                value.insert(read<std::pair<typename Value::key_type, typename Value::mapped_type>>(item));
        } else if constexpr (requires { value.clear(); }) {
            value.clear();
            for (const Json& item : source_->get_ref<const Json::array_t&>())
                value.insert(value.end(), read<typename Value::value_type>(item));
        } else {
            for (std::size_t i = 0; i < value.size(); ++i)
                value[i] = read<typename Value::value_type>(source_->at(i));
        }
    }

    const Json* source_;
    Json* target_;
};

} // namespace drover
