// Builds on yaml-cpp's events, since its own tree accepts repeated keys, ignores `<<` and lets
// aliases form cycles.
#include <composer/hparams/detail/yaml_reader.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/encoding.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

constexpr std::string_view merge_key = "<<";

/// A list or map whose end has not come yet.
struct OpenNode {
  Node node;
  YAML::anchor_t anchor = YAML::NullAnchor;
  /// In a map, the key whose value is being read.
  std::optional<Node> key;
  std::map<std::string, Origin> keys_seen;
  /// The maps that `<<` names.
  std::vector<Node> merged;
};

/// The map's own entries win, then those of earlier maps. Merged keys come first, as in PyYAML.
void apply_merges(OpenNode& open) {
  std::vector<Node> entries;
  std::map<std::string, size_t> positions;
  const auto place = [&](Node& entry, bool replaces) {
    const auto [position, is_new] = positions.try_emplace(entry.key, entries.size());
    if (is_new) entries.emplace_back();
    if (is_new || replaces) entries[position->second] = std::move(entry);
  };
  for (Node& map : open.merged) {
    for (Node& entry : map.children) place(entry, false);
  }
  for (Node& entry : open.node.children) place(entry, true);
  open.node.children = std::move(entries);
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(Origin origin, Diagnostics& diagnostics)
      : origin_(std::move(origin)), diagnostics_(&diagnostics) {}

  Node take_document() { return std::move(document_); }
  /// Of the last value that was read.
  int last_line() const { return last_line_; }

  Origin at_line(int line) const {
    Origin origin = origin_;
    if (origin.source == Origin::Source::file && origin.line == 0) origin.line = line;
    return origin;
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma, yaml-cpp reports empty documents for ever.
    if (mark.pos == document_start_) throw YAML::ParserException(mark, "stray punctuation");
    document_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(start(Node::Kind::null, mark, "", ""), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    finish(start(Node::Kind::scalar, mark, tag, text), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Origin origin = at_line(mark.line + 1);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      diagnostics_->fatal(origin, path(), "an alias is inside its own anchor; move it out");
    }
    diagnostics_->charge(found->second, origin, open_.size());
    Node copy = found->second;
    copy.origin = origin;
    finish(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({.node = start(Node::Kind::list, mark, tag, ""), .anchor = anchor});
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({.node = start(Node::Kind::map, mark, tag, ""), .anchor = anchor});
  }
  void OnMapEnd() override { close(); }

 private:
  Node start(Node::Kind kind, const YAML::Mark& mark, std::string_view tag, std::string text) {
    last_line_ = mark.line + 1;
    Node node{.kind = kind, .text = std::move(text), .origin = at_line(last_line_)};
    node.style = style_of(tag, node.origin);
    diagnostics_->charge(node, node.origin, open_.size());
    return node;
  }

  Node::Style style_of(std::string_view tag, const Origin& origin) {
    constexpr std::string_view standard = "tag:yaml.org,2002:";
    constexpr auto plain_tags =
        std::to_array<std::string_view>({"", "?", "int", "float", "bool", "map", "seq"});
    if (tag.starts_with(standard)) tag.remove_prefix(standard.size());
    if (tag == "!" || tag == "str") return Node::Style::quoted;
    if (std::ranges::count(plain_tags, tag) == 0) {
      diagnostics_->error(origin, path(), fmt::format("unknown tag {}; remove it", quote(tag)));
    }
    return Node::Style::plain;
  }

  void close() {
    OpenNode open = std::move(open_.back());
    open_.pop_back();
    if (!open.merged.empty()) apply_merges(open);
    finish(std::move(open.node), open.anchor);
  }

  /// Hands a complete value to whatever holds it.
  void finish(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      diagnostics_->charge(node, node.origin, 0);
      anchors_[anchor] = node;
    }
    if (open_.empty()) return set_document(std::move(node));
    OpenNode& parent = open_.back();
    if (parent.node.is_list()) return parent.node.children.push_back(std::move(node));
    if (parent.key) {
      add_entry(parent, std::move(node));
      parent.key.reset();
    } else if (node.is_scalar()) {
      parent.key = std::move(node);
    } else {
      diagnostics_->fatal(
          node.origin, path(),
          fmt::format("{} cannot be a key; if it is text, quote it", node.summary()));
    }
  }

  void set_document(Node node) {
    if (node.is_null()) return;
    if (!document_.is_null()) {
      diagnostics_->fatal(node.origin, "",
                          "a second YAML document starts here; remove the --- before it, or line "
                          "it up with the keys above");
    }
    document_ = std::move(node);
  }

  void add_entry(OpenNode& map, Node value) {
    const Node& key = *map.key;
    value.origin = key.origin;
    const auto [first, is_new] = map.keys_seen.try_emplace(key.text, key.origin);
    if (!is_new) {
      diagnostics_->error(key.origin, path(),
                          fmt::format("repeated key, first given at {}; keep one of the two",
                                      first->second.to_string()));
    } else if (key.text == merge_key && key.style == Node::Style::plain) {
      add_merge(map, std::move(value));
    } else {
      map.node.add(key.text, std::move(value));
    }
  }

  void add_merge(OpenNode& map, Node value) {
    std::vector<Node> maps = value.is_list() ? std::move(value.children) : std::vector{value};
    if (std::ranges::all_of(maps, &Node::is_map)) {
      map.merged = std::move(maps);
    } else {
      diagnostics_->error(map.key->origin, path(), "only maps merge; write *name or [*a, *b]");
    }
  }

  /// The dotted key of the value that is being read.
  std::string path() const {
    std::string path;
    for (const OpenNode& open : open_) {
      if (open.node.is_list()) path = join_keys(path, std::to_string(open.node.children.size()));
      if (open.key) path = join_keys(path, open.key->text);
    }
    return path;
  }

  Origin origin_;
  Diagnostics* diagnostics_;
  Node document_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  int document_start_ = -1;
  int last_line_ = 1;
};

std::string line_at(const std::string& text, int number) {
  std::istringstream lines(text);
  std::string line;
  for (int i = 0; i < number; ++i) std::getline(lines, line);
  return line;
}

std::string_view likely_fix(std::string_view line) {
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (has(line.substr(0, line.find_first_not_of(" \t")), "\t")) {
    return "indent with spaces, not tabs";
  }
  if (has(line, "\\")) return "put text that has a backslash in single quotes";
  if (has(line, "*")) return "define an anchor before its alias, and quote other text with a *";
  if (has(line, "{")) return "match the brackets, and quote text that has a { or ${ in it";
  return "check the indentation, colons, brackets and quotes here and just above";
}

}  // namespace

Node read_yaml(std::string_view bytes, const Origin& origin, Diagnostics& diagnostics) {
  std::string text = decode_text(bytes, origin, diagnostics);
  if (!text.ends_with('\n')) text += '\n';
  const auto line_count = static_cast<int>(std::ranges::count(text, '\n'));
  // yaml-cpp overlooks an unclosed quote if the text ends with a line break.
  std::istringstream stream(text + '#');
  TreeBuilder builder(origin, diagnostics);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      diagnostics.fatal(builder.at_line(builder.last_line()), "",
                        "a quote that opens here or below is never closed; close it");
    }
    const bool is_placed = error.mark.line >= 0 && error.mark.line < line_count;
    const int number = is_placed ? error.mark.line + 1 : builder.last_line();
    const std::string line = line_at(text, number);
    diagnostics.fatal(
        builder.at_line(number), "",
        fmt::format("{} is not valid YAML ({}); {}", quote(line), error.msg, likely_fix(line)));
  }
  return builder.take_document();
}

}  // namespace composer::detail
