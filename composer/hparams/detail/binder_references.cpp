// `${a.b}` and `${env:NAME}`.
#include <fmt/format.h>

#include <composer/base/detail/text.h>
#include <composer/hparams/detail/binder.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

constexpr std::string_view opener = "${";
constexpr std::string_view environment_prefix = "env:";

}  // namespace

void mark_resolved(Node& node, const Origin& origin) {
  node.resolved = true;
  if (node.origin.name.empty()) node.origin = origin;
  for (Node& child : node.children) mark_resolved(child, origin);
}

/// The node with the references in its own text filled in. Its children are left for their turn.
const Node& Binder::resolve(const Setting& setting, const Node& node) {
  const bool has_references = !node.resolved && node.text.find(opener) != std::string::npos;
  return *(node.is_scalar() && has_references ? &keep(fill_references(setting, node)) : &node);
}

Node Binder::fill_references(const Setting& setting, const Node& node) {
  Node result{.kind = node.kind, .style = node.style, .resolved = true, .origin = node.origin};
  std::string_view rest = node.text;
  for (size_t start = 0; (start = rest.find(opener)) != std::string_view::npos;) {
    result.text += rest.substr(0, start);
    const bool is_escaped = start > 0 && rest[start - 1] == '$';
    rest.remove_prefix(start + opener.size());
    if (is_escaped) {
      result.text += '{';
      continue;
    }
    const size_t end = rest.find('}');
    if (end == std::string_view::npos) {
      fail(setting, node.origin,
           fmt::format("{} has an unclosed ${{; close it, or write $${{ to keep it as text",
                       node.summary()));
    }
    const std::string_view name = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    Node value = look_up(setting, node.origin, trim(name));
    if (node.text.size() == opener.size() + name.size() + 1) return value;
    if (!value.is_scalar()) {
      fail(setting, node.origin,
           fmt::format("${{{}}} is {}, which cannot be part of a text; "
                       "name a key that has a single value",
                       name, value.summary()));
    }
    result.text += value.text;
  }
  result.text += rest;
  return result;
}

/// The final value of what a reference names. `setting` and `origin` are those of the reference.
Node Binder::look_up(const Setting& setting, const Origin& origin, std::string_view name) {
  Node value;
  if (name.starts_with(environment_prefix)) {
    const std::string variable(trim(name.substr(environment_prefix.size())));
    const auto found = environment_->find(variable);
    if (found == environment_->end()) {
      fail(setting, origin,
           fmt::format("the environment variable {} is not set; set it, or override this key",
                       quote(variable)));
    }
    read_variables_.insert(variable);
    value = {.kind = Node::Kind::scalar, .style = Node::Style::word, .text = found->second};
  } else {
    Setting& target = find_target(setting, origin, name);
    if (!settle(target)) throw Failure{};
    value = target.slot.type == nullptr ? free_node(target) : to_node(target.slot);
  }
  diagnostics_->charge(value, origin, setting.depth);
  value.origin = origin;
  mark_resolved(value, origin);
  return value;
}

Setting& Binder::find_target(const Setting& setting, const Origin& origin, std::string_view name) {
  if (opening_.size() > max_depth) {
    fail(setting, origin,
         fmt::format("more than {} references lead one to the next; name the last key directly",
                     max_depth));
  }
  Setting* target = &root_;
  std::string_view rest = name;
  do {
    if (!open(*target)) throw Failure{};
    const auto [child, below] = step_into(*target, rest);
    if (child == nullptr) {
      const std::string_view key = rest.substr(0, rest.find('.'));
      fail(setting, origin,
           fmt::format("${{{}}} names no key, since {} has no {}; {}", name,
                       target->path.empty() ? "the top level" : target->path, quote(key),
                       suggest(key, target->child_keys())));
    }
    target = child;
    rest = below;
  } while (!rest.empty());
  return *target;
}

}  // namespace composer::detail
