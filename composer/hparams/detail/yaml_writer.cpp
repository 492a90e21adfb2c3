#include <composer/hparams/detail/yaml_writer.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

constexpr size_t line_width = 100;

bool is_safe_without_quotes(std::string_view text) {
  constexpr auto keywords = std::to_array<std::string_view>(
      {"true", "false", "yes", "no", "y", "n", "on", "off", "null", "none"});
  constexpr std::string_view first = "abcdefghijklmnopqrstuvwxyz_/";
  constexpr std::string_view others = "abcdefghijklmnopqrstuvwxyz_/0123456789.+-";
  const std::string word = to_lower(text);
  return word.find_first_of(first) == 0 && word.find_first_not_of(others) == std::string::npos &&
         std::ranges::count(keywords, word) == 0;
}

std::string literal(std::string_view text) {
  if (is_safe_without_quotes(text)) return std::string(text);
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return quoted + '"';
}

/// References are filled in values only, so keys need no such escape.
std::string text_value(std::string text) {
  for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at + 3)) {
    text.insert(at, "$");
  }
  return literal(text);
}

bool fits_one_line(const Node& node) {
  if (node.children.empty()) return true;
  return node.is_list() && std::ranges::all_of(node.children, &Node::is_scalar) &&
         flow_text(node).size() < line_width / 2;
}

class BlockWriter {
 public:
  std::string write(const Node& document) {
    if (fits_one_line(document)) return flow_text(document) + '\n';
    write_children(document, "", "");
    return std::move(text_);
  }

 private:
  /// The first line starts with `lead`, which holds the dash of an enclosing list item.
  void write_children(const Node& node, std::string lead, const std::string& indent) {
    for (const Node& child : node.children) {
      write_comment(child.comment, indent);
      const std::string head = lead + (node.is_map() ? literal(child.key) + ':' : "-");
      const std::string remark = child.remark.empty() ? "" : "  # " + child.remark;
      if (fits_one_line(child)) {
        text_ += fmt::format("{} {}{}\n", head, flow_text(child), remark);
      } else if (node.is_map()) {
        text_ += head + remark + '\n';
        write_children(child, indent + "  ", indent + "  ");
      } else {
        write_children(child, head + ' ', indent + "  ");
      }
      lead = indent;
    }
  }

  void write_comment(std::string_view comment, const std::string& indent) {
    if (comment.empty()) return;
    if (indent.empty() && !text_.empty()) text_ += '\n';
    text_ += wrap(comment, indent + "# ", line_width);
  }

  std::string text_;
};

}  // namespace

std::string flow_text(const Node& node) {
  if (node.is_null()) return "null";
  if (node.is_scalar()) {
    return node.style == Node::Style::quoted ? text_value(node.text) : node.text;
  }
  std::vector<std::string> parts;
  parts.reserve(node.children.size());
  for (const Node& child : node.children) {
    parts.push_back((node.is_map() ? literal(child.key) + ": " : "") + flow_text(child));
  }
  return node.is_map() ? fmt::format("{{{}}}", fmt::join(parts, ", "))
                       : fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string block_text(const Node& node) { return BlockWriter().write(node); }

}  // namespace composer::detail
