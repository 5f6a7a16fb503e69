#include "config/yaml/section.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/values.hpp"

namespace drover::config {

Field::Field(NodePtr node, std::string file, int line, std::string path, Problems& problems)
    : node_(std::move(node)), file_(std::move(file)), line_(line), path_(std::move(path)),
      problems_(&problems) {
    if (!node_->fault.empty())
        problems_->add({file_, line_, path_, node_->fault});
}

void Field::error(const std::string& text) const {
    // If its variables could not be replaced, that is already reported, and any other error follows from it.
    if (node_->fault.empty())
        problems_->add({file_, line_, path_, text});
}

void Field::warn(const std::string& text) const {
    problems_->add({file_, line_, path_, text, true});
}

void Field::mismatch(const std::string& expected) const {
    switch (node_->kind) {
    case Node::Kind::empty:
        return error("has no value; expected " + expected);
    case Node::Kind::scalar:
        if (!node_->written.empty())
            return error(
                fmt::format("expected {}, not the value of `{}`", expected, node_->written.substr(0, 60)));
        return error(fmt::format("expected {}, not `{}`", expected, node_->text.substr(0, 60)));
    case Node::Kind::list:
        return error(fmt::format("expected {}, not a list", expected));
    case Node::Kind::map:
        return error(fmt::format("expected {}, not a map", expected));
    }
}

template <class T>
bool Field::convert(T& into, std::optional<T> (*parse)(std::string_view), const std::string& expected) const {
    const auto value = node_->kind == Node::Kind::scalar ? parse(node_->text) : std::nullopt;
    if (value)
        into = *value;
    else
        mismatch(expected);
    return value.has_value();
}

bool Field::text(std::string& into) const {
    const auto parse = [](std::string_view text) {
        return trim(text).empty() ? std::nullopt : std::optional(std::string(trim(text)));
    };
    return convert<std::string>(into, parse, "text");
}

bool Field::integer(int& into, int least, int most) const {
    const auto expected = fmt::format("a whole number from {} to {}", least, most);
    long number = 0;
    if (!convert(number, parse_integer, expected))
        return false;
    if (number < least || number > most) {
        mismatch(expected);
        return false;
    }
    into = static_cast<int>(number);
    return true;
}

bool Field::boolean(bool& into) const {
    return convert(into, parse_boolean, "true or false");
}

bool Field::duration(Seconds& into) const {
    return convert(into, parse_duration, "a duration such as 90, 90s, 5m or 1h (at most 365d)");
}

bool Field::size(Bytes& into) const {
    return convert(into, parse_size, "a size such as 128 (megabytes), 128M or 1G (at most 1024G)");
}

bool Field::signal(int& into) const {
    return convert(into, parse_signal, "a signal such as TERM, SIGINT or 3");
}

bool Field::umask(int& into) const {
    return convert(into, parse_umask, "an octal mask such as 022");
}

bool Field::choice(std::size_t& into, const std::vector<std::string>& choices) const {
    const auto found = std::ranges::find(choices, fold_key(node_->text), fold_key);
    if (found == choices.end()) {
        mismatch(join({choices.begin(), choices.end() - 1}, ", ") + " or " + choices.back());
        return false;
    }
    into = static_cast<std::size_t>(found - choices.begin());
    return true;
}

bool Field::expect_map(const char* example) const {
    if (node_->kind != Node::Kind::scalar)
        return true;
    error(fmt::format("expected a map, as in {}", example));
    return false;
}

bool Field::path(std::string& into) const {
    std::string written;
    if (!text(written))
        return false;
    into = (std::filesystem::absolute(file_).parent_path() / written).lexically_normal();
    if (into.size() > 1 && into.ends_with('/'))
        into.pop_back();
    return true;
}

bool Field::words(std::vector<std::string>& into) const {
    std::vector<std::string> result;
    if (node_->kind == Node::Kind::scalar) {
        if (node_->text.find_first_of("'\"") != std::string::npos) {
            error("this value is not read by a shell, so its quotes have no effect; write a list, as in "
                  "[php, -d, \"a=b c\"]");
            return false;
        }
        result = split(trim(node_->text), ' ');
        std::erase(result, "");
    } else {
        for (const auto& item : items()) {
            std::string word;
            if (!item.text(word))
                return false;
            result.push_back(std::move(word));
        }
    }
    into = std::move(result);
    return true;
}

std::vector<Field> Field::items() const {
    if (node_->kind != Node::Kind::list)
        return {*this};
    std::vector<Field> result;
    for (const auto& item : node_->items)
        result.emplace_back(item, file_, item->kind == Node::Kind::empty ? line_ : item->line, path_,
                            *problems_);
    return result;
}

std::vector<std::pair<std::string, Field>> Field::entries(bool fold) const {
    if (node_->kind != Node::Kind::map && node_->kind != Node::Kind::empty)
        mismatch("a map of `key: value` lines");
    std::vector<std::pair<std::string, Field>> result;
    std::map<std::string, int> first_line;
    for (const auto& entry : node_->entries) {
        // What follows a `=` may be a secret, written as in a .env file.
        const auto shown = entry.key.substr(0, std::min<std::size_t>(80, entry.key.find('=')));
        Field field(entry.value, file_, entry.line, path_.empty() ? shown : path_ + "." + shown, *problems_);
        const auto [first, is_new] = first_line.emplace(fold ? fold_key(entry.key) : entry.key, entry.line);
        if (is_new)
            result.emplace_back(entry.key, std::move(field));
        else if (!entry.merged)
            field.error(fmt::format("duplicate key, first set on line {}; remove one", first->second));
    }
    return result;
}

Section::Section(const Field& field, const std::vector<std::string>& keys,
                 const std::map<std::string, std::string>& elsewhere) {
    for (const auto& [written, value] : field.entries(true)) {
        const auto folded = fold_key(written);
        const auto is_written = [&](const std::string& key) { return fold_key(key) == folded; };
        const auto known = std::ranges::find_if(keys, is_written);
        const auto misplaced =
            std::ranges::find_if(elsewhere, [&](const auto& entry) { return is_written(entry.first); });
        if (known != keys.end()) {
            fields_.emplace(*known, value);
        } else if (lower(written).starts_with("x-")) {
            continue; // a place for anchors, as in Compose files
        } else if (misplaced != elsewhere.end()) {
            value.error("unknown key here; " + misplaced->second);
        } else if (const auto likely = closest(written, keys)) {
            value.error(fmt::format("unknown key; did you mean `{}`?", *likely));
        } else {
            value.error("unknown key; the keys here are " + join(keys, ", "));
        }
    }
}

const Field* Section::find(const std::string& key) const {
    const auto found = fields_.find(key);
    return found == fields_.end() ? nullptr : &found->second;
}

} // namespace drover::config
