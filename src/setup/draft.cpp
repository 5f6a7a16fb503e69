#include "setup/draft.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include "base/text.hpp"

namespace drover::setup {
namespace {

void emit(YAML::Emitter& out, const std::string& value, bool in_quotes = false) {
    // The emitter would leave these bare, and YAML then reads them as something else.
    if (in_quotes || printable(value) != value || value == "<<")
        out << YAML::DoubleQuoted;
    out << value;
}

std::string scalar(const std::string& value, bool in_quotes = false) {
    YAML::Emitter out;
    emit(out, value, in_quotes);
    return out.c_str();
}

void write_items(const Item& parent, const std::string& indent, std::string& text) {
    for (const Item& item : parent.items) {
        const auto margin = item.commented_out ? indent + "# " : indent;
        const auto value = item.yaml.empty() && item.items.empty() ? "{}" : item.yaml;
        text += fmt::format("{}{}:{}{}\n", margin, scalar(item.key), value.empty() ? "" : " " + value,
                            item.comment.empty() ? "" : "  # " + printable(item.comment));
        write_items(item, margin + "  ", text);
    }
}

} // namespace

Item& Item::set(const std::string& name, const std::string& value, const std::string& remark) {
    return items.emplace_back(Item{name, scalar(value), remark});
}

Item& Item::set_text(const std::string& name, const std::string& value) {
    return items.emplace_back(Item{name, scalar(value, true)});
}

Item& Item::set_list(const std::string& name, const std::vector<std::string>& values,
                     const std::string& remark) {
    YAML::Emitter out;
    out << YAML::Flow << YAML::BeginSeq;
    for (const auto& value : values)
        emit(out, value);
    out << YAML::EndSeq;
    return items.emplace_back(Item{name, out.c_str(), remark});
}

Item& Item::map(const std::string& name) {
    const auto found = std::ranges::find(items, name, &Item::key);
    return found != items.end() ? *found : items.emplace_back(Item{name});
}

void Draft::note(const std::string& subject, const std::string& text) {
    const auto found = std::ranges::find(notes_, text, &Note::text);
    if (found == notes_.end())
        notes_.push_back({{subject}, text});
    else if (found->subjects.back() != subject)
        found->subjects.push_back(subject);
}

std::string Draft::yaml() const {
    std::string text;
    for (const auto& line : split(heading, '\n'))
        text += fmt::format("# {}\n", printable(line));
    text += '\n';
    write_items(root, "", text);
    return text;
}

std::vector<std::string> Draft::notes() const {
    std::vector<std::string> lines;
    lines.reserve(notes_.size());
    for (const auto& [subjects, text] : notes_)
        lines.push_back(printable(fmt::format("{}: {}", join(subjects, ", "), text)));
    return lines;
}

std::string literal(std::string_view text) {
    std::string result;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text.substr(i).starts_with("${"))
            result += '$';
        result += text[i];
    }
    return result;
}

std::string unique_name(const std::string& wanted, std::set<std::string>& taken) {
    auto base = wanted;
    std::ranges::replace_if(
        base, [](unsigned char c) { return c <= ' ' || c == '/' || c == '<'; }, '-');
    // This leaves room for a numbered suffix within the loader's limit on names.
    constexpr std::size_t longest_base = 58;
    base.erase(0, base.find_first_not_of('-'));
    base = base.substr(0, longest_base);
    while (printable(base) != base)
        base.pop_back();
    if (base.empty())
        base = "main";
    auto name = base;
    for (int number = 2; taken.contains(name); ++number)
        name = fmt::format("{}-{}", base, number);
    taken.insert(name);
    return name;
}

std::string app_name_for(const std::string& directory) {
    static const std::set<std::string> usual{"",    ".",   "current", "html", "public_html", "htdocs",
                                             "src", "www", "var",     "srv",  "home"};
    auto parts = split(directory, '/');
    if (parts.size() > 2 && parts[parts.size() - 2] == "releases")
        parts.resize(parts.size() - 2);
    std::erase_if(parts,
                  [](const std::string& part) { return usual.contains(part) || printable(part) != part; });
    return parts.empty() ? "app" : parts.back();
}

} // namespace drover::setup
