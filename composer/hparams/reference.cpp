// The keys of hparams and plugins, as Markdown and for a terminal.
#include <algorithm>
#include <string>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/error.h>
#include <composer/base/text.h>
#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/type_names.h>
#include <composer/hparams/detail/wording.h>
#include <composer/hparams/dump.h>

namespace composer {
namespace detail {
namespace {

constexpr size_t terminal_width = 100;

struct Row {
  std::string key;
  std::string type;
  std::string default_value;
  std::string help;
  /// The kind of plugin that the key takes, if any.
  std::string_view kind;
};

/// `parents` are the structs around this one; a struct may hold a list of itself.
void add_rows(Slot structure, const std::string& path, std::vector<const Type*> parents,
              std::vector<Row>& rows) {
  parents.push_back(structure.type);
  for (const FieldSpec& field : describe(structure).fields) {
    const std::string key = join_keys(path, field.key);
    const Type& inner = innermost(*field.slot.type);
    rows.push_back({key, type_and_rules(field), default_text(field), help_text(field), inner.kind});
    if (inner.shape != Shape::structure || std::ranges::count(parents, &inner) > 0) continue;
    const AnyStruct item(inner);
    const bool is_list = is_sequence(without_optional(*field.slot.type));
    const std::string_view position = field.keyed_by.empty() ? "N" : "LABEL";
    add_rows(field.slot.type == &inner ? field.slot : item.slot(),
             is_list ? join_keys(key, position) : key, parents, rows);
  }
}

std::vector<Row> rows_of(const Type& type) {
  const AnyStruct defaults(type);
  std::vector<Row> rows;
  add_rows(defaults.slot(), "", {}, rows);
  return rows;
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

std::string markdown_table(const Type& type) {
  const std::vector<Row> rows = rows_of(type);
  if (rows.empty()) return "It has no keys.\n";
  std::string table = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
  for (const Row& row : rows) {
    const bool is_value = !row.default_value.empty() && row.default_value != "required";
    table += fmt::format(
        "| `{}` | {} | {} | {} |\n", row.key,
        row.kind.empty() ? row.type : fmt::format("[{}](#{}-plugins)", row.type, row.kind),
        escape_markdown(is_value ? '`' + row.default_value + '`' : row.default_value),
        escape_markdown(row.help));
  }
  return table;
}

std::vector<std::string> plugin_names(const Registry& registry, std::string_view kind) {
  std::vector<std::string> names;
  for (const PluginInfo& info : registry.plugins(kind)) names.emplace_back(info.name);
  return names;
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
                          markdown_table(*registry.at(kind, info.name).hparams));
    }
  }
  return page;
}

std::string list_fields(const Type& root, const Registry& registry) {
  constexpr std::string_view indent = "      ";
  std::string text;
  for (const Row& row : rows_of(root)) {
    const bool is_value = !row.default_value.empty() && row.default_value != "required";
    text +=
        fmt::format("  {} ({}{}{}{})\n", row.key, row.type, row.default_value.empty() ? "" : "; ",
                    is_value ? "default " : "", row.default_value);
    text += wrap(row.help, indent, terminal_width);
    if (const auto names = plugin_names(registry, row.kind); !names.empty()) {
      text += wrap(fmt::format("Choices: {}", fmt::join(names, ", ")), indent, terminal_width);
    }
  }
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
  const detail::PluginType& plugin = registry.at(kind, name);
  const std::string fields = detail::list_fields(*plugin.hparams, registry);
  return fmt::format("{} {}: {}\n\n{}", kind, name, plugin.summary,
                     fields.empty() ? "  It has no keys.\n" : fields);
}

}  // namespace composer
