#include <composer/hparams/detail/validation.h>

#include <cmath>
#include <optional>
#include <utility>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <composer/base/error.h>
#include <composer/hparams/detail/scalars.h>
#include <composer/hparams/detail/wording.h>
#include <composer/hparams/schema.h>

namespace composer::detail {
namespace {

/// What a Range limits in a value, if anything.
std::optional<double> magnitude(Slot slot) {
  switch (slot.type->shape) {
    case Shape::int32:
      return value_in<int>(slot);
    case Shape::int64:
      return static_cast<double>(value_in<int64_t>(slot));
    case Shape::real:
      return value_in<double>(slot);
    case Shape::time:
      return value_in<Time>(slot).value;
    case Shape::byte_size:
      return static_cast<double>(value_in<ByteSize>(slot).bytes);
    case Shape::count_or_auto: {
      const CountOrAuto value = value_in<CountOrAuto>(slot);
      return value.automatic ? std::nullopt : std::optional(static_cast<double>(value.count));
    }
    default:
      return std::nullopt;
  }
}

/// Throws ConfigError for a value that C++ can hold but no file can, such as NaN or `1.5ep`.
void check_writable(Slot slot) {
  const Shape shape = slot.type->shape;
  if (shape == Shape::time) Time::parse(scalar_text(slot));
  if (shape == Shape::byte_size && value_in<ByteSize>(slot).bytes < 0) {
    throw ConfigError("{} is negative; a size must be at least 0", scalar_text(slot));
  }
  if (shape == Shape::real && !std::isfinite(value_in<double>(slot))) {
    throw ConfigError("{} is not a finite number; give one like 0.1", scalar_text(slot));
  }
  if (shape == Shape::enumeration && !find_enumerator(*slot.type, scalar_text(slot))) {
    throw ConfigError("{} is not a valid value; use {}", scalar_text(slot),
                      either(enumerators(*slot.type)));
  }
}

class Validator {
 public:
  explicit Validator(History history) : history_(std::move(history)) {}

  std::vector<Problem> run(Slot hparams) {
    visit(hparams, {}, "");
    return std::move(problems_);
  }

 private:
  void visit(Slot slot, const FieldSpec& field, const std::string& path) {
    switch (slot.type->shape) {
      case Shape::optional:
        for (const Slot item : items_of(slot)) visit(item, field, path);
        return;
      case Shape::list:
      case Shape::array:
        return visit_items(slot, field, path);
      case Shape::structure:
        return visit_struct(slot, path);
      case Shape::choice:
        if (const AnyChoice& choice = choice_in(slot); choice.plugin() != nullptr) {
          visit_struct(choice.hparams(), join_keys(path, choice.key()));
        }
        return;
      case Shape::free_map:
        return visit_free_map(value_in<FreeMap>(slot), path);
      default:
        return visit_scalar(slot, field.range, path);
    }
  }

  void visit_scalar(Slot slot, const Range& range, const std::string& path) {
    const auto value = magnitude(slot);
    if (value && !std::isnan(*value) && !range.contains(*value)) {
      report(path, fmt::format("{} is out of range; it must be {}", scalar_text(slot),
                               range.to_string()));
    }
    try {
      check_writable(slot);
    } catch (const ConfigError& error) {
      report(path, error.what());
    }
  }

  void visit_free_map(const FreeMap& map, const std::string& path) {
    if (nlohmann::json::parse(map.json, nullptr, /*allow_exceptions=*/false).is_object()) return;
    report(path,
           fmt::format(R"({} is not a JSON object; write one like {{"key": 1}})", quote(map.json)));
  }

  void visit_items(Slot list, const FieldSpec& field, const std::string& path) {
    const std::vector<Slot> items = items_of(list);
    const std::vector<std::string> keys = item_keys(list, field);
    std::set<std::string> labels;
    for (size_t i = 0; i < items.size(); ++i) {
      const std::string item_path = join_keys(path, keys[i]);
      if (items[i].type->shape != Shape::choice) {
        visit(items[i], field, item_path);
      } else if (!is_empty(items[i])) {
        visit_struct(choice_in(items[i]).hparams(), item_path);
      } else if (!has_failed_within(path)) {
        report(item_path, fmt::format("no {} is chosen; remove the item", items[i].type->kind));
      }
      if (field.keyed_by.empty()) continue;
      const std::string label = label_of(items[i], field.keyed_by);
      if (!label.empty() && !labels.insert(label).second) {
        report(join_keys(item_path, field.keyed_by),
               fmt::format("{} is used twice; give each entry its own", quote(label)));
      }
    }
  }

  void visit_struct(Slot slot, const std::string& path) {
    const Description description = describe(slot);
    for (const FieldSpec& field : description.fields) {
      if (!field.ignored) visit_field(field, join_keys(path, field.key));
    }
    if (history_.partial) return;
    report_checks(description, path);
    if (!has_failed_within(path)) report_checks(describe(slot, /*runs_rules=*/true), path);
  }

  void visit_field(const FieldSpec& field, const std::string& path) {
    if (history_.failed.contains(path)) return;
    const bool missing = field.required && (history_.unset.contains(path) || is_empty(field.slot));
    if (!missing) return visit(field.slot, field, path);
    if (!history_.partial) report(path, fmt::format("is required; set it ({})", field.help));
  }

  void report_checks(const Description& description, const std::string& path) {
    // Several checks may fail at one key, but none is trusted where the value itself is wrong.
    std::vector<Problem> found;
    for (const Problem& check : description.failed_checks) {
      const std::string key = join_keys(path, check.key);
      if (!history_.failed.contains(key)) found.push_back({key, check.message});
    }
    for (const Problem& problem : found) history_.failed.insert(problem.key);
    problems_.insert(problems_.end(), found.begin(), found.end());
  }

  bool has_failed_within(const std::string& path) const {
    const std::string prefix = path.empty() ? "" : path + '.';
    const auto next = history_.failed.lower_bound(prefix);
    return history_.failed.contains(path) ||
           (next != history_.failed.end() && next->starts_with(prefix));
  }

  void report(const std::string& path, std::string message) {
    if (history_.failed.insert(path).second) problems_.push_back({path, std::move(message)});
  }

  History history_;
  std::vector<Problem> problems_;
};

}  // namespace

bool is_empty(Slot slot) {
  switch (slot.type->shape) {
    case Shape::optional:
    case Shape::list:
      return slot.type->size(slot.address) == 0;
    case Shape::choice:
      return choice_in(slot).plugin() == nullptr;
    case Shape::string:
    case Shape::path:
      return scalar_text(slot).empty();
    default:
      return false;
  }
}

std::vector<Problem> find_problems(Slot hparams, History history) {
  return Validator(std::move(history)).run(hparams);
}

void validate(Slot hparams, std::string_view owner) {
  std::vector<std::string> lines;
  for (const Problem& problem : find_problems(hparams)) {
    const std::string key = join_keys(owner, problem.key);
    lines.push_back(key.empty() ? problem.message : fmt::format("{}: {}", key, problem.message));
  }
  if (!lines.empty()) throw ConfigError("{}", fmt::join(lines, "\n"));
}

}  // namespace composer::detail
