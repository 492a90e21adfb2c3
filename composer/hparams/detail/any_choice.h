// The part of Choice that does not depend on the interface.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>

#include <composer/base/export.h>
#include <composer/hparams/detail/type.h>

namespace composer::detail {

/// Owns a struct of hparams, and copies it deeply.
class COMPOSER_API AnyStruct {
 public:
  AnyStruct() = default;
  /// A copy of `source`, or the defaults.
  explicit AnyStruct(const Type& type, const void* source = nullptr);
  AnyStruct(const AnyStruct& other);
  AnyStruct(AnyStruct&& other) noexcept;
  AnyStruct& operator=(AnyStruct other) noexcept;
  ~AnyStruct();

  Slot slot() const { return slot_; }

 private:
  Slot slot_;
};

struct PluginType {
  std::string_view kind;
  std::string_view name;
  std::string_view summary;
  const Type* hparams;
  /// The result points at the plugin's interface.
  std::shared_ptr<void> (*build)(const void* hparams, const void* context);
};

template <class P>
struct PluginTypeOf {
  using Interface = P::Interface;
  using Hparams = P::Hparams;

  static std::shared_ptr<void> build(const void* hparams, const void* context) {
    return std::shared_ptr<Interface>(P::build(*static_cast<const Hparams*>(hparams),
                                               *static_cast<const Interface::Context*>(context)));
  }

  static constexpr PluginType value{Interface::kind, P::info.name, P::info.summary,
                                    &TypeOf<Hparams>::value, build};
};

class COMPOSER_API AnyChoice {
 public:
  AnyChoice() = default;
  /// With a copy of `hparams`, or the defaults. `suffix` is the `+b` of `file+b`.
  explicit AnyChoice(const PluginType& plugin, const void* hparams = nullptr,
                     std::string_view suffix = {});

  /// Null if nothing is chosen.
  const PluginType* plugin() const { return hparams().address == nullptr ? nullptr : plugin_; }
  Slot hparams() const { return hparams_.slot(); }
  std::string_view name() const;
  /// The name with its suffix.
  std::string key() const;

  void* find(const std::type_info& id) const;
  std::shared_ptr<void> build(std::string_view kind, const void* context) const;

 private:
  const PluginType* plugin_ = nullptr;
  AnyStruct hparams_;
  std::string suffix_;
};

}  // namespace composer::detail
