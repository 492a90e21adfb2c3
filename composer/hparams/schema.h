// Hparams are declared once, in an aggregate whose members hold the defaults:
//
//     struct MixUpHparams {
//       double alpha = 0.2;
//       void describe(Schema& s) { s.field("alpha", alpha, "Strength of the mixing").at_least(0); }
//     };
//
// That gives the YAML key, the flag, validation, the dump, the JSON Schema and the reference.
#pragma once

#include <functional>
#include <string_view>

#include <composer/base/error.h>
#include <composer/base/export.h>
#include <composer/base/time.h>
#include <composer/hparams/detail/type.h>
#include <composer/hparams/values.h>

namespace composer {
namespace detail {

struct Description;
struct FieldSpec;

COMPOSER_API void validate(Slot hparams, std::string_view owner);

}  // namespace detail

/// Adds rules to the field that `Schema::field` has just declared.
class COMPOSER_API Field {
 public:
  /// Limits on a number, the value of a Time, a ByteSize or a count; in a list, on each item.
  Field at_least(double limit);
  Field above(double limit);
  Field at_most(double limit);
  Field below(double limit);

  /// YAML must give the key. In C++, an optional, choice, string or list must not be empty.
  Field required();
  /// The unit of a time that is written as a number alone, which is otherwise an error.
  Field bare_unit(TimeUnit unit);
  /// Names the structs of a list by this field of theirs, as in `--evaluators.LABEL.x`.
  Field keyed_by(std::string_view key);
  /// The key is accepted, with a notice that gives the reason if it differs from its default.
  Field no_effect(std::string_view reason);
  /// While `applies` is false, no rule on this field is checked.
  Field ignored_unless(bool applies);

 private:
  friend class Schema;

  explicit Field(detail::FieldSpec& spec) : spec_(&spec) {}

  detail::FieldSpec* spec_;
};

/// What `describe` tells about its struct. `describe` is called many times, and changes nothing.
class COMPOSER_API Schema {
 public:
  /// Only the library makes one.
  explicit Schema(detail::Description& description) : description_(&description) {}

  /// Declares a key, whose default is the member's initial value. `T` is bool, int, int64_t,
  /// double, std::string, std::filesystem::path, Time, ByteSize, CountOrAuto, FreeMap, a NamedEnum,
  /// a Choice or a struct with `describe`; or a std::optional, std::vector or std::array of one.
  template <class T>
  Field field(std::string_view key, T& member, std::string_view help) {
    return add_field(key, detail::slot_of(member), help);
  }

  /// Declares the member's fields as if they were the owner's.
  template <detail::Described T>
  void mixin(T& member) {
    add_mixin(detail::slot_of(member));
  }

  /// A rule that spans fields. A failure is reported at `key`, which may be dotted.
  void check(bool ok, std::string_view key, std::string_view message);
  /// A rule that fails by throwing ConfigError. It runs only if the struct has no other error.
  void check(std::string_view key, const std::function<void()>& rule);

  /// A key of Composer's that has no counterpart here. Any value but null is an error.
  void unsupported(std::string_view key, std::string_view reason);

 private:
  Field add_field(std::string_view key, detail::Slot member, std::string_view help);
  void add_mixin(detail::Slot member);

  detail::Description* description_;
};

/// Returns `hparams` if they obey every rule. Otherwise throws one ConfigError that lists all that
/// is wrong, with `owner` before each key.
template <class H>
H validated(H hparams, std::string_view owner = {}) {
  detail::validate(detail::slot_of(hparams), owner);
  return hparams;
}

}  // namespace composer
