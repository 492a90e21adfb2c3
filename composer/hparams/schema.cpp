#include <composer/hparams/schema.h>

#include <string>

#include <composer/hparams/detail/description.h>

namespace composer {

Field Field::at_least(double limit) {
  spec_->range.low = {.value = limit, .inclusive = true};
  return *this;
}

Field Field::above(double limit) {
  spec_->range.low = {.value = limit, .inclusive = false};
  return *this;
}

Field Field::at_most(double limit) {
  spec_->range.high = {.value = limit, .inclusive = true};
  return *this;
}

Field Field::below(double limit) {
  spec_->range.high = {.value = limit, .inclusive = false};
  return *this;
}

Field Field::required() {
  spec_->required = true;
  return *this;
}

Field Field::bare_unit(TimeUnit unit) {
  spec_->bare_unit = unit;
  return *this;
}

Field Field::keyed_by(std::string_view key) {
  spec_->keyed_by = key;
  return *this;
}

Field Field::no_effect(std::string_view reason) {
  spec_->no_effect = reason;
  return *this;
}

Field Field::ignored_unless(bool applies) {
  spec_->ignored = spec_->ignored || !applies;
  return *this;
}

void Schema::check(bool ok, std::string_view key, std::string_view message) {
  if (!ok) description_->failed_checks.push_back({std::string(key), std::string(message)});
}

void Schema::check(std::string_view key, const std::function<void()>& rule) {
  // The rule runs now or never, since it may refer to local variables of `describe`.
  if (!description_->runs_rules) return;
  try {
    rule();
  } catch (const ConfigError& error) {
    check(false, key, error.what());
  }
}

void Schema::unsupported(std::string_view key, std::string_view reason) {
  description_->unsupported.push_back({std::string(key), std::string(reason)});
}

Field Schema::add_field(std::string_view key, detail::Slot member, std::string_view help) {
  if (description_->find(key) != nullptr) {
    throw Error("describe() declares the key '{}' twice; rename one, or drop it", key);
  }
  description_->fields.push_back(
      {.key = std::string(key), .slot = member, .help = std::string(help)});
  return Field(description_->fields.back());
}

void Schema::add_mixin(detail::Slot member) {
  description_->mixins.push_back(member);
  member.type->describe(member.address, *this);
}

}  // namespace composer
