// Pickles, and the NumPy arrays in them.
#include <composer/base/detail/pickle.h>

#include <memory>

#include <composer/datasets/detail/numpy_pickle.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

void walk(const detail::PickleValue* value, int depth, int64_t& count) {
  if (value == nullptr) return;
  require(depth <= detail::Pickle::max_depth, "the tree keeps within the depth");
  require(++count <= detail::Pickle::max_size, "the tree keeps within the size");
  if (const auto integers = detail::as_integers(value)) {
    const auto array = detail::as_numpy_array(value);
    require(integers->size() <= (array ? array->bytes.size() : value->items.size()),
            "no integers are made up");
  }
  for (const detail::PickleValue* item : value->items) walk(item, depth + 1, count);
  for (const auto& [key, item] : value->entries) {
    walk(key, depth + 1, count);
    walk(item, depth + 1, count);
  }
  for (const auto* part : {value->callable, value->arguments, value->state}) {
    walk(part, depth + 1, count);
  }
}

bool check_pickle(std::string_view bytes) {
  const auto pickle = unless_refused<DataError>(
      [&] { return std::make_unique<detail::Pickle>(std::string(bytes), "fuzzed"); });
  int64_t count = 0;
  if (pickle) walk(&(*pickle)->root(), 0, count);
  return pickle.has_value();
}

Seeds pickle_seeds() { return files_in("tests/datasets/pickles", ".pickle"); }

}  // namespace

const Target pickle_target{check_pickle, pickle_seeds};

}  // namespace composer::fuzz
