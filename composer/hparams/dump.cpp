#include <composer/hparams/dump.h>

#include <vector>

#include <fmt/ranges.h>

#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/to_node.h>
#include <composer/hparams/detail/type_names.h>
#include <composer/hparams/detail/validation.h>
#include <composer/hparams/detail/yaml_writer.h>

namespace composer::detail {
namespace {

/// Turns the tree of some hparams into a template.
class Annotator {
 public:
  Annotator(const Registry& registry, bool concise) : registry_(&registry), concise_(concise) {}

  /// `defaults` is the value before anything was chosen, if it had one.
  void annotate(Node& node, Slot chosen, Slot defaults = {}) const {
    if (node.children.empty()) return;
    const Type& type = *chosen.type;
    if (type.shape == Shape::structure) {
      const AnyStruct fresh(type);
      annotate_struct(node, chosen, defaults.address == nullptr ? fresh.slot() : defaults);
    } else if (type.shape == Shape::choice) {
      annotate(node.children.front(), choice_in(chosen).hparams());
    } else if (type.shape == Shape::optional) {
      annotate(node, items_of(chosen).front());
    } else if (is_sequence(type)) {
      const std::vector<Slot> items = items_of(chosen);
      for (size_t i = 0; i < items.size(); ++i) annotate(node.children[i], items[i]);
    }
  }

 private:
  void annotate_struct(Node& node, Slot chosen, Slot defaults) const {
    const Description actual = describe(chosen);
    const Description usual = describe(defaults);
    for (Node& entry : node.children) {
      const FieldSpec& field = *actual.find(entry.key);
      const FieldSpec& original = usual.find(entry.key) == nullptr ? field : *usual.find(entry.key);
      const bool is_unchanged = flow_text(entry) == flow_text(to_node(original.slot));
      const bool is_struct = field.slot.type->shape == Shape::structure;
      if (field.required && !field.ignored && !is_struct &&
          (is_unchanged || is_empty(field.slot))) {
        entry = {.key = field.key, .remark = "REQUIRED"};
      }
      if (!concise_) entry.comment = comment_for(original);
      annotate(entry, field.slot, original.slot);
    }
  }

  std::string comment_for(const FieldSpec& field) const {
    std::string comment = fmt::format("{} ({})", help_text(field), type_and_default(field));
    const Type& inner = innermost(*field.slot.type);
    std::vector<std::string> names = plugin_names(*registry_, inner.kind);
    if (inner.shape == Shape::structure && field.slot.type != &inner) {
      const AnyStruct item(inner);
      for (const FieldSpec& member : describe(item.slot()).fields) names.push_back(member.key);
    }
    if (names.empty()) return comment;
    return fmt::format("{}\n{}: {}", comment, inner.shape == Shape::choice ? "Choices" : "Keys",
                       fmt::join(names, ", "));
  }

  const Registry* registry_;
  bool concise_;
};

}  // namespace

std::string dump(Slot hparams) { return block_text(to_node(hparams)); }

std::string yaml_template(Slot chosen, const Registry& registry, bool concise) {
  Node node = to_node(chosen);
  Annotator(registry, concise).annotate(node, chosen);
  return block_text(node);
}

}  // namespace composer::detail
