// The keys of hparams and plugins, as Markdown and for a terminal.
#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/type_names.h>
#include <composer/hparams/detail/wording.h>
#include <composer/hparams/dump.h>

namespace composer {
namespace detail {
namespace {

constexpr size_t terminal_width = 100;

using FieldVisitor = std::function<void(const std::string& key, const FieldSpec& field)>;

/// Visits each field, and those of the structs that it holds, with its dotted key. `parents` are
/// the structs around this one, since a struct may hold a list of itself.
void visit_fields(Slot structure, const FieldVisitor& visit, const std::string& path = {},
                  std::vector<const Type*> parents = {}) {
  parents.push_back(structure.type);
  for (const FieldSpec& field : describe(structure).fields) {
    const std::string key = join_keys(path, field.key);
    visit(key, field);
    const Type& inner = innermost(*field.slot.type);
    if (inner.shape != Shape::structure || std::ranges::count(parents, &inner) > 0) continue;
    const AnyStruct item(inner);
    const bool is_list = is_sequence(without_optional(*field.slot.type));
    const std::string_view position = field.keyed_by.empty() ? "N" : "LABEL";
    visit_fields(field.slot.type == &inner ? field.slot : item.slot(), visit,
                 is_list ? join_keys(key, position) : key, parents);
  }
}

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  bool in_code = false;
  for (const char c : text) {
    if (c == '`') in_code = !in_code;
    if (c == '|' || (!in_code && (c == '<' || c == '*'))) escaped += '\\';
    escaped += c == '\n' ? ' ' : c;
  }
  return escaped;
}

std::string markdown_row(const std::string& key, const FieldSpec& field) {
  std::string type = type_and_rules(field);
  if (const std::string_view kind = innermost(*field.slot.type).kind; !kind.empty()) {
    type = fmt::format("[{}](#{}-plugins)", type, kind);
  }
  std::string value = default_text(field);
  if (!value.empty()) value = escape_markdown('`' + value + '`');
  return fmt::format("| `{}` | {} | {} | {} |\n", key, type, field.required ? "required" : value,
                     escape_markdown(help_text(field)));
}

std::string markdown_table(const Type& type) {
  std::string rows;
  visit_fields(AnyStruct(type).slot(), [&](const std::string& key, const FieldSpec& field) {
    rows += markdown_row(key, field);
  });
  if (rows.empty()) return "It has no keys.\n";
  return "| Key | Type | Default | Meaning |\n|---|---|---|---|\n" + rows;
}

std::string plugins_of_kind(const Registry& registry, std::string_view kind) {
  const std::vector<PluginInfo> plugins = registry.plugins(kind);
  size_t width = 0;
  for (const PluginInfo& info : plugins) width = std::max(width, info.name.size());
  std::string text = fmt::format("{}:\n", kind);
  for (const PluginInfo& info : plugins) {
    text += fmt::format("  {:{}}  {}\n", info.name, width, info.summary);
  }
  return text;
}

std::string_view find_kind(const Registry& registry, std::string_view word) {
  const std::string lower = to_lower(word);
  std::vector<std::string> kinds;
  for (const std::string_view kind : registry.kinds()) {
    const std::string& name = kinds.emplace_back(kind);
    if (lower == name || lower == name + "s" || lower == name + "es") return kind;
  }
  throw ConfigError("unknown kind of plugin {}; {}", quote(word), suggest(word, kinds));
}

}  // namespace

std::string reference_markdown(const Type& root, const Registry& registry) {
  std::string page =
      "# Reference\n\nEvery key, generated from the declarations in the code. "
      "[Configuration](configuration.md) explains the syntax.\n\n## Top-level keys\n\n" +
      markdown_table(root);
  for (const std::string_view kind : registry.kinds()) {
    page += fmt::format("\n## `{}` plugins\n", kind);
    for (const PluginInfo& info : registry.plugins(kind)) {
      page += fmt::format("\n### `{}`\n\n{}\n\n{}", info.name, escape_markdown(info.summary),
                          markdown_table(*plugin_type(registry, kind, info.name).hparams));
    }
  }
  return page;
}

std::string list_fields(const Type& root, const Registry& registry) {
  constexpr std::string_view indent = "      ";
  std::string text;
  visit_fields(AnyStruct(root).slot(), [&](const std::string& key, const FieldSpec& field) {
    text += fmt::format("  {} ({})\n", key, type_and_default(field));
    text += wrap(help_text(field), indent, terminal_width);
    const auto names = plugin_names(registry, innermost(*field.slot.type).kind);
    if (names.empty()) return;
    text += wrap(fmt::format("Choices: {}", fmt::join(names, ", ")), indent, terminal_width);
  });
  return text;
}

}  // namespace detail

std::string list_plugins(const Registry& registry, std::string_view kind, std::string_view name) {
  if (kind.empty()) {
    std::vector<std::string> sections;
    for (const std::string_view each : registry.kinds()) {
      sections.push_back(detail::plugins_of_kind(registry, each));
    }
    return fmt::format("{}", fmt::join(sections, "\n"));
  }
  kind = detail::find_kind(registry, kind);
  if (name.empty()) return detail::plugins_of_kind(registry, kind);
  const detail::PluginType& plugin = detail::plugin_type(registry, kind, name);
  const std::string fields = detail::list_fields(*plugin.hparams, registry);
  return fmt::format("{} {}: {}\n\n{}", kind, name, plugin.summary,
                     fields.empty() ? "  It has no keys.\n" : fields);
}

}  // namespace composer
