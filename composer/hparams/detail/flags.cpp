#include <composer/hparams/detail/flags.h>

#include <algorithm>

#include <fmt/format.h>

#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

bool same_key(std::string_view a, std::string_view b) {
  const auto unify = [](char c) { return c == '-' ? '_' : c; };
  return std::ranges::equal(a, b, {}, unify, unify);
}

/// `-1` and `-.5` are values; `-v` and `--seed` are not.
bool is_value(std::string_view word) {
  if (word.size() < 2 || word[0] != '-') return true;
  return word[1] != '-' && !is_lower(word[1]) && !is_upper(word[1]);
}

bool is_flag(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  return name.starts_with("--") && name.size() > 2 && !name.ends_with('.') &&
         name.find("..") == std::string_view::npos;
}

Node flag_node(std::string_view name, std::span<const std::string> words) {
  const Origin origin{.source = Origin::Source::flag, .name = std::string(name)};
  Node node{.style = Node::Style::word, .origin = origin};
  for (const std::string& word : words) {
    node.kind = Node::Kind::list;
    node.children.push_back(
        {.kind = Node::Kind::scalar, .style = Node::Style::word, .text = word, .origin = origin});
  }
  if (words.size() == 1) node = Node(node.children.front());
  node.key = name.substr(2);
  return node;
}

}  // namespace

std::vector<Node> read_flags(std::span<const std::string> arguments, Diagnostics& diagnostics) {
  std::vector<Node> flags;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& word = *next++;
    if (!is_flag(word)) {
      diagnostics.error(
          {.source = Origin::Source::flag}, "",
          fmt::format("stray word {}; an override is written --key value", quote(word)));
    } else if (const auto equals = word.find('='); equals != std::string::npos) {
      const std::string value = word.substr(equals + 1);
      flags.push_back(flag_node(word.substr(0, equals), {&value, 1}));
    } else {
      const auto end = std::find_if_not(next, arguments.end(), is_value);
      flags.push_back(flag_node(word, {next, end}));
      next = end;
    }
  }
  return flags;
}

std::optional<std::string_view> path_after(std::string_view path, std::string_view key) {
  if (!same_key(path.substr(0, key.size()), key)) return std::nullopt;
  path.remove_prefix(key.size());
  if (path.empty()) return path;
  return path.size() > 1 && path.front() == '.' ? std::optional(path.substr(1)) : std::nullopt;
}

bool path_ends_with(std::string_view path, std::string_view ending) {
  if (ending.size() > path.size()) return false;
  const size_t start = path.size() - ending.size();
  return (start == 0 || path[start - 1] == '.') && same_key(path.substr(start), ending);
}

std::string variable_for(std::string_view path) {
  std::string name(variable_prefix);
  for (const char c : path) {
    if (is_lower(c)) {
      name += static_cast<char>(c - 'a' + 'A');
    } else {
      name += is_upper(c) || (c >= '0' && c <= '9') ? c : '_';
    }
  }
  return name;
}

}  // namespace composer::detail
