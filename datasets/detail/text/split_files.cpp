#include <composer/datasets/detail/text/split_files.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <string_view>
#include <system_error>
#include <utility>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/datasets/detail/text/file_format.h>

namespace composer::detail {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// Links may form a circle.
constexpr int max_depth = 8;

/// `Dev_Matched.tsv` gives ` validation matched tsv `.
std::string words_of(std::string_view name) {
  static const std::map<std::string, std::string> usual{
      {"dev", "validation"}, {"val", "validation"}, {"valid", "validation"}, {"training", "train"}};
  std::string words = " ";
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) words += (usual.contains(word) ? usual.at(word) : word) + ' ';
    word.clear();
  };
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  for (const unsigned char letter : to_lower(name)) {
    if (!word.empty() && is_digit(letter) != is_digit(word.back())) end_word();
    if (std::isalnum(letter) != 0 || letter >= 0x80) {
      word += static_cast<char>(letter);
    } else {
      end_word();
    }
  }
  end_word();
  return words;
}

bool names(const fs::path& relative, std::string_view split) {
  return words_of(relative.string()).find(words_of(split)) != std::string::npos;
}

bool names_a_split(const fs::path& relative) {
  return names(relative, "train") || names(relative, "validation") || names(relative, "test");
}

/// What lies beside data and is none, as Hugging Face's `datasets` saves it or people publish it.
bool is_bookkeeping(const std::string& name) {
  constexpr std::array whole{"state.json", "dataset_info.json", "dataset_infos.json",
                             "dataset_dict.json"};
  const std::string stem = to_lower(fs::path(name).stem().string());
  return name.starts_with('.') || name == "__MACOSX" || stem == "readme" || stem == "license" ||
         (name.starts_with("cache-") && name.ends_with(".arrow")) ||
         std::ranges::count(whole, name) > 0;
}

bool is_token_file(const fs::path& path) {
  return format_by_name(path) == FileFormat::tokens && format_of(path) == FileFormat::tokens;
}

/// Without the ending of its compression, if it has one.
fs::path unpacked(fs::path path) {
  constexpr std::array endings{".gz", ".bz2", ".xz", ".zip", ".zst"};
  if (std::ranges::count(endings, to_lower(path.extension().string())) > 0) {
    path.replace_extension();
  }
  return path;
}

/// A file that cannot be unpacked is wanted too, so that it is refused and not left out.
bool is_wanted(const fs::path& path, const FileSearch& search) {
  const fs::path plain = unpacked(path);
  const auto format = format_by_name(plain);
  if (std::error_code ignored; !format || (plain != path && fs::exists(plain, ignored))) {
    return false;
  }
  if (is_token_file(path)) return search.prefers_tokens;
  return search.takes_plain_text || (format != FileFormat::text && format != FileFormat::tokens);
}

void gather(const fs::path& root, const fs::path& relative, int depth, const FileSearch& search,
            Paths& files) {
  for (const std::string& name : store_for(root)->list(root / relative)) {
    const fs::path path = root / relative / name;
    if (is_bookkeeping(name)) continue;
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      if (is_wanted(path, search)) files.push_back(relative / name);
    } else if (depth < max_depth) {
      gather(root, relative / name, depth + 1, search, files);
    } else {
      throw DataError("{} is over {} folders deep; check for a link that leads back", path.string(),
                      max_depth);
    }
  }
}

/// How many folders come before the name that has the split.
int depth_of_name(const fs::path& relative, std::string_view split) {
  fs::path start;
  int depth = 0;
  for (const fs::path& part : relative) {
    start /= part;
    if (names(start, split)) break;
    ++depth;
  }
  return depth;
}

Paths choose(const Paths& all, const std::string& split) {
  if (names(split, "train") && std::ranges::none_of(all, names_a_split)) return all;
  // The nearest, since an archive may hold its data again in a folder such as `original`.
  std::map<int, Paths> by_depth;
  for (const fs::path& file : all) {
    if (names(file, split)) by_depth[depth_of_name(file, split)].push_back(file);
  }
  return by_depth.empty() ? Paths() : by_depth.begin()->second;
}

/// In a folder of books, `the-great-train-robbery.txt` must not be all that is trained on.
void check_named_by_split(const fs::path& root, const Paths& all, const fs::path& chosen) {
  Paths others;
  size_t named = 0;
  for (const fs::path& file : all) {
    if (file.parent_path() != chosen.parent_path() ||
        format_by_name(file) != format_by_name(chosen)) {
      continue;
    }
    if (names_a_split(file)) {
      ++named;
    } else {
      others.push_back(file);
    }
  }
  if (named == 0 || others.size() <= named) return;
  throw DataError(
      "in {}, {} has the split 'train' in its name, but most files, such as {}, have none and "
      "would be left out; name the files to read, or move them all into a folder `train`",
      root.string(), chosen.string(), others.front().string());
}

/// `train.tokens` stands in for `train.txt`. Of other text beside token files, nobody can tell
/// whether they hold it, so it might be read twice or not at all.
Paths tokens_for_text(Paths files) {
  const auto texts = std::ranges::stable_partition(files, is_token_file);
  Paths tokens(files.begin(), texts.begin());
  if (tokens.empty()) return files;
  for (const fs::path& text : texts) {
    if (std::ranges::binary_search(tokens, unpacked(text).replace_extension(".tokens"))) continue;
    throw DataError("{} may or may not be part of {}; name the files to read, or move one away",
                    text.string(), tokens.front().string());
  }
  return tokens;
}

}  // namespace

Paths files_of_split(const fs::path& path, const FileSearch& search) {
  const fs::path root = expand_home(path.string());
  std::error_code error;
  if (is_url(path.string()) || !fs::exists(root, error)) {
    throw DataError("cannot read {}: {}", display_location(root.string()),
                    error ? error.message() : "there is no such file or folder on this machine");
  }
  if (!fs::is_directory(root, error)) return {root};

  Paths all;
  gather(root, {}, 0, search, all);
  if (all.empty()) {
    throw DataError(
        "{} has no files that end in {}.jsonl, .json, .tsv, .parquet or .arrow; name the files "
        "themselves",
        root.string(), search.takes_plain_text ? ".txt, " : "");
  }
  std::ranges::sort(all);
  Paths files = choose(all, search.split);
  if (files.empty()) {
    throw DataError(
        "no file in {} has the split '{}' in its name or its folder's (one is {}); name the files "
        "themselves, or set some of the training split aside with holdout and use_holdout",
        root.string(), search.split, all.front().string());
  }
  if (search.split == "train") check_named_by_split(root, all, files.front());
  for (fs::path& file : files) file = root / file;
  return tokens_for_text(std::move(files));
}

}  // namespace composer::detail
