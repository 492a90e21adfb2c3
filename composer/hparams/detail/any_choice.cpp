#include <composer/hparams/detail/any_choice.h>

#include <utility>

#include <composer/base/error.h>
#include <composer/hparams/detail/description.h>
#include <composer/hparams/schema.h>

namespace composer::detail {

AnyStruct::AnyStruct(const Type& type, const void* source) : slot_{&type, type.create(source)} {}

AnyStruct::AnyStruct(const AnyStruct& other) : slot_(other.slot_) {
  if (slot_.address != nullptr) slot_.address = slot_.type->create(slot_.address);
}

AnyStruct::AnyStruct(AnyStruct&& other) noexcept : slot_(std::exchange(other.slot_, {})) {}

AnyStruct& AnyStruct::operator=(AnyStruct other) noexcept {
  std::swap(slot_, other.slot_);
  return *this;
}

AnyStruct::~AnyStruct() {
  if (slot_.address != nullptr) slot_.type->destroy(slot_.address);
}

AnyChoice::AnyChoice(const PluginType& plugin, const void* hparams, std::string_view suffix)
    : plugin_(&plugin), hparams_(*plugin.hparams, hparams), suffix_(suffix) {}

std::string_view AnyChoice::name() const { return plugin() == nullptr ? "" : plugin_->name; }

std::string AnyChoice::key() const { return std::string(name()) + suffix_; }

void* AnyChoice::find(const std::type_info& id) const {
  if (plugin() == nullptr) return nullptr;
  // Each shared library has its own Type tables, so their addresses cannot identify a type.
  if (*hparams().type->id == id) return hparams().address;
  for (const Slot mixin : describe(hparams()).mixins) {
    if (*mixin.type->id == id) return mixin.address;
  }
  return nullptr;
}

std::shared_ptr<void> AnyChoice::build(std::string_view kind, const void* context) const {
  if (plugin() == nullptr) throw ConfigError("no {} is chosen; choose one before building", kind);
  validate(hparams(), name());
  return plugin_->build(hparams().address, context);
}

}  // namespace composer::detail
