#include <composer/tokenizers/detail/section.h>

#include <algorithm>
#include <iterator>
#include <limits>

#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/tokenizers/detail/utf8.h>

namespace composer::detail {
namespace {

using nlohmann::json;

/// Copying, printing and reading a value all recurse.
constexpr int max_depth = 32;

bool nests_too_deep(const json& value, int depth = 0) {
  if (!value.is_structured()) return false;
  return depth == max_depth || std::ranges::any_of(value, [&](const json& item) {
           return nests_too_deep(item, depth + 1);
         });
}

}  // namespace

std::shared_ptr<json> parse_object(const TokenizerFile& file) {
  auto value = std::make_shared<json>();
  try {
    *value = json::parse(file.bytes);
  } catch (const json::exception& error) {
    throw DataError("{} is not JSON: {}; save or download it again", file.path,
                    repair_utf8(std::string_view(error.what()).substr(0, 200)));
  }
  if (!value->is_object() || nests_too_deep(*value)) {
    throw DataError("{} is no JSON object of at most {} levels; check that it is the right file",
                    file.path, max_depth);
  }
  return value;
}

template <class T>
T Section::noted(T value) const {
  if (transcript_ != nullptr) fmt::format_to(std::back_inserter(*transcript_), "{} ", value);
  return value;
}

bool Section::is_null() const { return value_->is_null(); }
bool Section::is_text() const { return value_->is_string(); }
bool Section::is_list() const { return value_->is_array(); }
size_t Section::size() const { return value_->size(); }

Section Section::operator[](std::string_view key) const {
  static const json null;
  require(value_->is_object() || is_null(), "an object");
  const auto found = value_->find(key);
  return child(found == value_->end() ? null : *found, key);
}

Section Section::at(size_t index) const {
  require(is_list() && index < size(), "a longer list");
  return child((*value_)[index], std::to_string(index));
}

void Section::for_each_item(const std::function<void(const Section&)>& visit) const {
  require(is_list(), "a list");
  for (size_t index = 0; index < size(); ++index) visit(at(index));
}

void Section::for_each_member(
    const std::function<void(std::string_view, const Section&)>& visit) const {
  require(value_->is_object(), "an object");
  for (const auto& [key, value] : value_->get_ref<const json::object_t&>()) {
    visit(noted<std::string_view>(key), child(value, key));
  }
}

std::string_view Section::text() const {
  require(is_text(), "text");
  return noted<std::string_view>(value_->get_ref<const std::string&>());
}

std::string_view Section::text_or(std::string_view fallback) const {
  return is_null() ? noted(fallback) : text();
}

bool Section::flag_or(bool fallback) const {
  require(value_->is_boolean() || is_null(), "true or false");
  return noted(is_null() ? fallback : value_->get<bool>());
}

double Section::number() const {
  require(value_->is_number(), "a number");
  return noted(value_->get<double>());
}

int32_t Section::index() const {
  require(value_->is_number_integer() &&
              value_->get<uint64_t>() <= uint64_t{std::numeric_limits<int32_t>::max()},
          "a whole number from 0 to 2^31 - 1");
  return noted(value_->get<int32_t>());
}

std::string Section::dump() const { return value_->dump(); }

void Section::allow_only(std::initializer_list<std::string_view> keys) const {
  require(value_->is_object(), "an object");
  for (const auto& [key, value] : value_->get_ref<const json::object_t&>()) {
    if (key != "type" && std::ranges::find(keys, key) == keys.end()) {
      child(value, key).fail("is not supported; use another tokenizer");
    }
  }
}

void Section::refuse(std::string_view supported) const {
  fail(fmt::format("is {}, which is not supported; use a tokenizer with {}", shown(), supported));
}

void Section::fail(std::string_view problem) const {
  throw DataError("{}: {} {}", path_, place_, problem);
}

Section Section::child(const json& value, std::string_view key) const {
  Section section(value, path_, transcript_);
  section.place_ = place_.empty() ? std::string(key) : (place_ + '.').append(key);
  return section;
}

void Section::require(bool holds, std::string_view kind) const {
  if (!holds) fail(fmt::format("is {}, but must be {}; save the tokenizer again", shown(), kind));
}

std::string Section::shown() const {
  constexpr size_t longest = 60;
  if (is_null()) return "missing";
  const std::string text = dump();
  return text.size() <= longest ? text : repair_utf8(text.substr(0, longest)) + "...";
}

}  // namespace composer::detail
