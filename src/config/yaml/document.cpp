#include "config/yaml/document.hpp"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/text.hpp"
#include "config/program.hpp"
#include "config/yaml/variables.hpp"

namespace drover::config {
namespace {

/// A long scalar counts against node_limit as one more node for each this many bytes.
constexpr std::size_t bytes_per_node = 64;
/// yaml-cpp reads a leading comma as an endless run of empty documents.
constexpr int document_limit = 8;

/// Builds the tree from events, because yaml-cpp's own nodes hide duplicate keys and allow alias cycles.
class TreeBuilder : public YAML::EventHandler {
public:
    NodePtr root;
    int last_line = 1;

    void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
    void OnDocumentEnd() override {}

    void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        open(Node::Kind::empty, mark, anchor);
        close();
    }

    void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  const std::string& value) override {
        if (tag.size() > 1 && tag[0] == '!')
            throw YAML::ParserException(mark, "YAML reads a leading `!` as a tag; put the value in quotes");
        if (value.find('\0') != std::string::npos)
            throw YAML::ParserException(mark, "a value holds a NUL character; remove it");
        const bool is_key =
            !stack_.empty() && stack_.back().node->kind == Node::Kind::map && !stack_.back().key;
        Node& node = open(Node::Kind::scalar, mark, anchor);
        node.text = value;
        if (!is_key && value.find("${") != std::string::npos) {
            auto expansion = expand_variables(value);
            node.written = std::exchange(node.text, std::move(expansion.text));
            node.inserted = std::move(expansion.inserted);
            node.variables = std::move(expansion.variables);
            node.fault = std::move(expansion.fault);
        }
        count_nodes(std::max(value.size(), node.text.size()) / bytes_per_node, mark);
        close();
    }

    void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        const auto found = anchors_.find(anchor);
        if (found == anchors_.end())
            throw YAML::ParserException(mark, "this alias is inside the value that it names; remove it");
        count_nodes(found->second.size, mark);
        attach(found->second.node, mark);
    }

    void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                         YAML::EmitterStyle::value /*style*/) override {
        open(Node::Kind::list, mark, anchor);
    }
    void OnSequenceEnd() override { close(); }

    void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                    YAML::EmitterStyle::value /*style*/) override {
        open(Node::Kind::map, mark, anchor);
    }
    void OnMapEnd() override { close(); }

private:
    struct Frame {
        std::shared_ptr<Node> node;
        YAML::Mark mark;
        YAML::anchor_t anchor;
        std::size_t count_before;
        NodePtr key;
    };
    struct Anchored {
        NodePtr node;
        std::size_t size = 0;
    };

    void count_nodes(std::size_t nodes, const YAML::Mark& mark) {
        node_count_ += nodes;
        if (node_count_ > node_limit)
            throw YAML::ParserException(
                mark, fmt::format("more than {} values, with aliases expanded", node_limit));
    }

    Node& open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
        if (stack_.size() >= depth_limit)
            throw YAML::ParserException(mark, fmt::format("nested more than {} levels deep", depth_limit));
        auto node = std::make_shared<Node>();
        node->kind = kind;
        node->line = mark.line + 1;
        last_line = node->line;
        stack_.push_back({node, mark, anchor, node_count_, nullptr});
        count_nodes(1, mark);
        return *node;
    }

    void close() {
        const Frame frame = std::move(stack_.back());
        stack_.pop_back();
        std::stable_partition(frame.node->entries.begin(), frame.node->entries.end(),
                              [](const Entry& e) { return !e.merged; });
        if (frame.anchor != YAML::NullAnchor)
            anchors_[frame.anchor] = {frame.node, node_count_ - frame.count_before};
        attach(frame.node, frame.mark);
    }

    void attach(const NodePtr& node, const YAML::Mark& mark) {
        if (stack_.empty()) {
            if (root && node->kind != Node::Kind::empty && root->kind != Node::Kind::empty)
                throw YAML::ParserException(mark, "a second YAML document starts here; keep to one");
            if (!root || node->kind != Node::Kind::empty)
                root = node;
            return;
        }
        Frame& parent = stack_.back();
        if (parent.node->kind == Node::Kind::list) {
            parent.node->items.push_back(node);
        } else if (!parent.key) {
            if (node->kind != Node::Kind::scalar)
                throw YAML::ParserException(mark, "a key must be plain text; put it in quotes");
            parent.key = node;
        } else {
            const auto key = std::exchange(parent.key, nullptr);
            if (key->text == "<<")
                merge(*parent.node, node, mark);
            else
                parent.node->entries.push_back({key->text, key->line, node});
        }
    }

    static void merge(Node& into, const NodePtr& from, const YAML::Mark& mark) {
        for (const auto& source : from->kind == Node::Kind::list ? from->items : std::vector{from}) {
            if (source->kind != Node::Kind::map)
                throw YAML::ParserException(mark, "`<<` takes a map or a list of maps, as in `<<: *base`");
            for (Entry entry : source->entries) {
                entry.merged = true;
                into.entries.push_back(std::move(entry));
            }
        }
    }

    std::vector<Frame> stack_;
    std::map<YAML::anchor_t, Anchored> anchors_;
    std::size_t node_count_ = 0;
};

/// YAML's end-of-document line, in the encoding of `text`. Without it, yaml-cpp lets an unclosed quote
/// swallow the rest of the file.
std::string end_marker(const std::string& text) {
    using namespace std::string_literals;
    if (text.starts_with("\xFF\xFE") && !text.starts_with("\xFF\xFE\0\0"s))
        return "\n\0.\0.\0.\0\n\0"s;
    if (text.starts_with("\xFE\xFF"))
        return "\0\n\0.\0.\0.\0\n"s;
    return text.find('\0') == std::string::npos ? "\n...\n" : "";
}

Problem explain(const YAML::Exception& error, const std::string& text, int last_line) {
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR || error.msg == YAML::ErrorMsg::EOF_IN_SCALAR)
        return {"", last_line, "", "a quote on or after this line is never closed"};
    // Newer versions of yaml-cpp quote the alias, which may be a password that starts with `*`.
    if (error.msg.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR))
        return {"", error.mark.line + 1, "", "no anchor has this name; define it first, or quote the value"};
    const auto lines = split(text, '\n');
    const int line = std::clamp(error.mark.line + 1, 1, static_cast<int>(lines.size()));
    for (int i = 0; i < line; ++i) {
        const auto& source = lines[static_cast<std::size_t>(i)];
        const bool is_error_line = i + 1 == line;
        const bool is_near_error = is_error_line || i + 2 == line;
        if (is_near_error && !trim(source).empty() && source.find('\t') < source.find_first_not_of(" \t"))
            return {"", i + 1, "", "indented with a tab; YAML needs spaces"};
        if (is_near_error && source.find("\u00a0") != std::string::npos)
            return {"", i + 1, "", "contains a no-break space; type a normal space"};
        if (source.starts_with("```"))
            return {"", i + 1, "", "this line is a Markdown code fence, not YAML; remove the line"};
        if (is_error_line && source.find("${") != std::string::npos)
            return {"", line, "",
                    R"(inside { } or [ ], YAML needs a value that holds `${` in quotes, as in "${X}")"};
        if (is_error_line && source.find(instance_placeholder) != std::string::npos)
            return {"", line, "", "inside { } or [ ], YAML needs a value that holds `{instance}` in quotes"};
    }
    if (error.msg == YAML::ErrorMsg::MAP_VALUE || error.msg == YAML::ErrorMsg::END_OF_MAP)
        return {"", line, "", error.msg + "; check the indentation, and quote any value that holds `: `"};
    return {"", line, "", error.msg};
}

} // namespace

NodePtr parse_document(const std::string& text, const std::string& file, Problems& problems) {
    if (text.size() > file_size_limit) {
        problems.add({file, 0, "", "larger than 1 MiB; split it with `include`"});
        return nullptr;
    }
    std::istringstream input(text + end_marker(text));
    TreeBuilder builder;
    try {
        YAML::Parser parser(input);
        for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
            if (documents == document_limit)
                throw YAML::ParserException(YAML::Mark(), "not a YAML map; look for a stray comma");
        }
    } catch (const YAML::Exception& error) {
        auto problem = explain(error, text, builder.last_line);
        problem.file = file;
        problems.add(std::move(problem));
        return nullptr;
    }
    return builder.root ? builder.root : std::make_shared<Node>();
}

} // namespace drover::config
