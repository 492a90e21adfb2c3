// Fills hparams from layers of nodes, top down. Opening a setting decides its own value or its
// children, and passes each layer on to them. A reference opens the settings that it names, out of
// turn, and so sees their final values whatever their source.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <composer/hparams/detail/diagnostics.h>
#include <composer/hparams/detail/setting.h>
#include <composer/hparams/load.h>

namespace composer::detail {

inline constexpr std::string_view holder_prefix = "x-";

class Binder {
 public:
  /// A key in a map that the map's struct does not have.
  struct UnknownKey {
    const Setting* owner;
    const Node* entry;
  };

  Binder(const Registry& registry, const Sources& sources, Diagnostics& diagnostics)
      : registry_(&registry), environment_(&sources.environment), diagnostics_(&diagnostics) {}

  /// Each flag's key is taken as a full path. The nodes must outlive the binder.
  Setting& bind(Slot hparams, const Node& document, std::span<const Node> flags);

  bool has_used(const Node& flag) const { return used_flags_.contains(&flag); }
  bool has_read(const std::string& variable) const { return read_variables_.contains(variable); }
  const std::vector<UnknownKey>& unknown_keys() const { return unknown_keys_; }

 private:
  /// Unwinds the opening of a setting whose error has been recorded.
  struct Failure {};

  // binder.cpp
  bool open(Setting& setting);
  bool settle(Setting& setting);
  void read_variable(Setting& setting);
  void prepare_layers(Setting& setting);
  const Node& prepare(const Setting& setting, const Node& node);
  void drop_layers_before(Setting& setting, size_t position);
  void open_typed(Setting& setting);
  void open_scalar(Setting& setting);
  void open_struct(Setting& setting);
  void refuse(const Setting& owner, const Problem& unsupported);
  void pass_layers_down(Setting& setting);
  const Node& keep(Node node);
  [[noreturn]] void fail(const Setting& setting, const Origin& origin, std::string_view message);

  // binder_collections.cpp
  void open_plugins(Setting& setting);
  Node plugin_map(const Setting& setting, const Node& value);
  std::vector<AnyChoice> choose(Setting& setting, const Node& plugins);
  void open_list(Setting& setting);
  Node item_map(const Setting& setting, const Node& value);
  void open_free(Setting& setting);
  Node free_node(const Setting& setting);

  // binder_references.cpp
  const Node& resolve(const Setting& setting, const Node& node);
  Node fill_references(const Setting& setting, const Node& node);
  Node look_up(const Setting& setting, const Origin& origin, std::string_view name);
  Setting& find_target(const Setting& setting, const Origin& origin, std::string_view name);

  const Registry* registry_;
  const std::map<std::string, std::string>* environment_;
  Diagnostics* diagnostics_;

  Setting root_;
  /// Nodes that are made along the way, and that layers point at.
  std::deque<Node> kept_;
  /// The settings that are being opened, each because of a reference in the one before.
  std::vector<const Setting*> opening_;
  std::set<const Node*> used_flags_;
  std::set<std::string> read_variables_;
  std::vector<UnknownKey> unknown_keys_;
};

/// Marks all of a node's text as final, and gives it this origin where it has none.
void mark_resolved(Node& node, const Origin& origin);

}  // namespace composer::detail
