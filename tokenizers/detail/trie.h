#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace composer::detail {

/// Finds the tokens with which a text begins.
class Trie {
 public:
  struct Entry {
    std::string_view text;
    int32_t id;
  };
  struct Prefix {
    size_t size;
    int32_t id;
  };

  /// Keeps no view. Empty texts are never found; of equal ones, the last is.
  explicit Trie(std::vector<Entry> entries = {});

  /// Shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    const Node* node = nodes_.data();
    for (size_t size = 1; size <= text.size(); ++size) {
      const auto byte = static_cast<unsigned char>(text[size - 1]);
      const auto first = bytes_.begin() + node->first_child;
      const auto last = first + node->children;
      const auto child = std::lower_bound(first, last, byte);
      if (child == last || *child != byte) return;
      node = &nodes_[child - bytes_.begin()];
      if (node->id >= 0) visit(Prefix{size, node->id});
    }
  }

  std::optional<Prefix> longest_prefix(std::string_view text) const {
    std::optional<Prefix> longest;
    for_each_prefix(text, [&](Prefix prefix) { longest = prefix; });
    return longest;
  }

 private:
  struct Node {
    uint32_t first_child = 0;
    uint32_t children = 0;
    int32_t id = -1;
  };

  /// Breadth first, so that a node's children lie together, in the order of their bytes.
  std::vector<Node> nodes_;
  /// The byte that leads to each node.
  std::vector<unsigned char> bytes_;
};

}  // namespace composer::detail
