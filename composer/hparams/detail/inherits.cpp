#include <composer/hparams/detail/inherits.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include <composer/base/byte_size.h>
#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/description.h>
#include <composer/hparams/detail/yaml_reader.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Keys = std::vector<std::string>;

bool names_plugin(const Node& item) {
  return item.is_scalar() || (item.is_map() && item.children.size() == 1);
}

/// Turns `[a, b: x]` into `{a: null, b: x}`.
void list_to_map(Node& list) {
  list.kind = Node::Kind::map;
  for (Node& item : list.children) {
    item = item.is_map() ? Node(std::move(item.children.front()))
                         : Node{.key = item.text, .origin = item.origin};
  }
  number_repeated_keys(list);
}

/// Gives `own` whatever it leaves unset.
void fill(Node& own, const Node& parent) {
  if (own.is_null()) {
    own = parent;
    return;
  }
  if (!parent.is_map()) return;
  // A bare name keeps the parent's keys for that plugin.
  if (const Node* plugin = own.is_scalar() ? parent.find(own.text) : nullptr) {
    own.kind = Node::Kind::map;
    own.children = {*plugin};
    return;
  }
  if (own.is_list() && !own.children.empty() && std::ranges::all_of(own.children, names_plugin)) {
    list_to_map(own);
  }
  if (!own.is_map()) return;
  std::map<std::string, size_t> positions;
  for (const Node& entry : own.children) positions.emplace(entry.key, positions.size());
  for (const Node& entry : parent.children) {
    const auto [position, is_new] = positions.try_emplace(entry.key, own.children.size());
    if (is_new) own.children.emplace_back();
    fill(own.children[position->second], entry);
  }
}

const Node* subtree(const Node& document, const Keys& keys) {
  const Node* node = &document;
  for (const std::string& key : keys) {
    if (node != nullptr) node = node->find(key);
  }
  return node;
}

class DocumentReader {
 public:
  explicit DocumentReader(Diagnostics& diagnostics) : diagnostics_(&diagnostics) {}

  /// `origin` and `key` say where the file is named.
  Node from_file(const fs::path& file, const Origin& origin, std::string_view key) {
    const auto same_file = [&](const std::string& other) {
      std::error_code ignored;
      return fs::equivalent(file, other, ignored);
    };
    if (std::ranges::any_of(open_files_, same_file)) {
      diagnostics_->fatal(origin, key,
                          fmt::format("files inherit in a cycle ({} -> {}); remove one link",
                                      fmt::join(open_files_, " -> "), file.string()));
    }
    if (++files_read_ > max_files) {
      diagnostics_->fatal(origin, key,
                          fmt::format("more than {} files are read; inherit fewer", max_files));
    }
    std::string bytes;
    try {
      bytes = read_file(file, max_file_bytes);
    } catch (const DataError& error) {
      diagnostics_->fatal(origin, key, error.what());
    }
    open_files_.push_back(file.string());
    Node document = from_text(bytes, {.name = file.string()}, file.parent_path());
    open_files_.pop_back();
    return document;
  }

  Node from_text(std::string_view bytes, const Origin& origin, const fs::path& folder) {
    Node document = read_yaml(bytes, origin, *diagnostics_);
    if (!document.is_null() && !document.is_map()) {
      diagnostics_->fatal(document.origin, "",
                          fmt::format("expected keys and values, not {}; "
                                      "write lines like 'key: value', with a space after the colon",
                                      document.summary()));
    }
    Keys keys;
    inherit(document, keys, folder);
    document.kind = Node::Kind::map;
    document.origin = origin;
    return document;
  }

 private:
  /// Whatever is filled in first stays, so deeper keys and later files go first.
  void inherit(Node& map, Keys& keys, const fs::path& folder) {
    if (!map.is_map()) return;
    for (Node& entry : map.children) {
      keys.push_back(entry.key);
      inherit(entry, keys, folder);
      keys.pop_back();
    }
    const auto found = std::ranges::find(map.children, inherits_key, &Node::key);
    if (found == map.children.end()) return;
    std::vector<Node> names = found->is_list() ? found->children : std::vector{*found};
    map.children.erase(found);
    if (map.children.empty()) map.kind = Node::Kind::null;
    std::ranges::reverse(names);
    for (const Node& name : names) inherit_from(name, map, keys, folder);
  }

  void inherit_from(const Node& name, Node& own, const Keys& keys, const fs::path& folder) {
    const std::string path = fmt::format("{}", fmt::join(keys, "."));
    const std::string key = join_keys(path, inherits_key);
    if (name.is_null()) return;
    if (!name.is_scalar()) {
      diagnostics_->fatal(name.origin, key,
                          fmt::format("expected a file name, not {}; write one, or a list of them",
                                      name.summary()));
    }
    const fs::path file = folder / expand_home(name.text);
    const Node parent = from_file(file, name.origin, key);
    if (const Node* inherited = subtree(parent, keys)) return fill(own, *inherited);
    diagnostics_->notice(name.origin, key,
                         fmt::format("{} has no {}, so nothing is inherited", file.string(), path));
  }

  Diagnostics* diagnostics_;
  std::vector<std::string> open_files_;
  int files_read_ = 0;
};

}  // namespace

Node read_document(const Sources& sources, Diagnostics& diagnostics) {
  if (!sources.file.empty() && !sources.text.empty()) {
    throw ConfigError("both the file {} and YAML text are given; give one", sources.file.string());
  }
  if (std::ssize(sources.text) > max_file_bytes) {
    throw ConfigError("the YAML text is larger than the limit of {}; shorten it",
                      ByteSize{max_file_bytes}.to_string());
  }
  DocumentReader reader(diagnostics);
  if (!sources.file.empty()) return reader.from_file(sources.file, {}, "");
  return reader.from_text(sources.text, {.name = sources.text.empty() ? "" : "<text>"}, {});
}

}  // namespace composer::detail
