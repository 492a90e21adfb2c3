#include <composer/tokenizers/detail/trie.h>

#include <queue>

namespace composer::detail {

Trie::Trie(std::vector<Entry> entries) : nodes_(1), bytes_(1) {
  std::ranges::stable_sort(entries, {}, &Entry::text);
  /// The entries that begin with a node's `depth` bytes.
  struct Subtree {
    size_t begin;
    size_t end;
    size_t depth;
  };
  std::queue<Subtree> waiting;
  waiting.push({0, entries.size(), 0});
  for (size_t node = 0; !waiting.empty(); ++node, waiting.pop()) {
    auto [next, end, depth] = waiting.front();
    while (next < end && entries[next].text.size() == depth) nodes_[node].id = entries[next++].id;
    nodes_[node].first_child = nodes_.size();
    while (next < end) {
      const size_t begin = next;
      const char byte = entries[begin].text[depth];
      while (next < end && entries[next].text[depth] == byte) ++next;
      waiting.push({begin, next, depth + 1});
      nodes_.emplace_back();
      bytes_.push_back(byte);
      ++nodes_[node].children;
    }
  }
}

}  // namespace composer::detail
