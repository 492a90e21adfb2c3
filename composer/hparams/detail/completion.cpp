#include <composer/hparams/detail/completion.h>

#include <composer/hparams/detail/binder.h>
#include <composer/hparams/detail/flags.h>
#include <composer/hparams/detail/inherits.h>
#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/detail/type_names.h>

namespace composer::detail {
namespace {

std::vector<std::string> possible_values(const Type& type, const Registry& registry) {
  if (type.shape == Shape::boolean) return {"true", "false"};
  if (type.shape == Shape::enumeration) return enumerators(type);
  if (type.shape == Shape::choice) return plugin_names(registry, type.kind);
  return {};
}

}  // namespace

std::vector<KeyAndValues> possible_keys(Slot hparams, const Registry& registry,
                                        const Sources& sources) {
  Diagnostics discarded;
  const std::vector<Node> flags = read_flags(sources.arguments, discarded);
  const Node document = read_document(sources, discarded);
  const AnyStruct copy(*hparams.type, hparams.address);
  Binder binder(registry, sources, discarded);
  std::vector<KeyAndValues> keys;
  for (const Setting* setting : descendants(binder.bind(copy.slot(), document, flags))) {
    if (setting->slot.type == nullptr) continue;
    keys.push_back({setting->path, possible_values(innermost(*setting->slot.type), registry)});
  }
  return keys;
}

}  // namespace composer::detail
