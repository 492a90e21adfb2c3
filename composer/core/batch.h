#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <ATen/core/Tensor.h>

#include <composer/base/export.h>
#include <composer/core/class_targets.h>
#include <composer/sparse/jagged_tensor.h>
#include <composer/sparse/keyed_jagged_tensor.h>
#include <composer/sparse/keyed_tensor.h>

namespace composer {

/// A field's position, or its name. Text that is all digits is a position, as in `target_key: 1`.
/// It does not own the name, and so serves only as an argument.
struct COMPOSER_API FieldKey {
  // NOLINTBEGIN(google-explicit-constructor): keys are written as plain literals.
  FieldKey(int index) : position(index) {}
  FieldKey(const char* text) : FieldKey(std::string_view(text)) {}
  FieldKey(const std::string& text) : FieldKey(std::string_view(text)) {}
  FieldKey(std::string_view text);
  // NOLINTEND(google-explicit-constructor)

  std::optional<int> position;
  std::string_view name;
};

/// Ordered, named fields, each with one row per sample. Supervised datasets give `input` and
/// `target`. A field may be a view of a dataset's memory: replace it, and never write into it.
class COMPOSER_API Batch {
 public:
  /// The kinds of field.
  using Value =
      std::variant<at::Tensor, JaggedTensor, KeyedTensor, KeyedJaggedTensor, ClassTargets>;
  struct Field {
    std::string name;
    Value value;
  };

  Batch() = default;
  /// Throws Error if the fields differ in their number of rows.
  Batch(std::initializer_list<Field> fields);

  const std::vector<Field>& fields() const { return fields_; }
  bool contains(FieldKey key) const { return find(key).has_value(); }

  /// A dense field. These throw Error if the field is missing or of another kind.
  const at::Tensor& operator[](FieldKey key) const;
  const JaggedTensor& jagged(FieldKey key) const;
  const KeyedTensor& keyed(FieldKey key) const;
  const KeyedJaggedTensor& keyed_jagged(FieldKey key) const;
  /// A field of labels, with the smoothing and mixing that algorithms have asked for.
  ClassTargets class_targets(FieldKey key) const;

  /// Replaces a field. A new name adds one. Rows are not checked, so that the number of samples
  /// can change a field at a time.
  void set(FieldKey key, Value value);

  /// The rows of the first field, or 0 without one.
  int64_t samples() const;
  /// The elements of the field `input_ids`, `ids` or `tgt.ids`, or 0 without one.
  int64_t tokens() const;

  /// The samples in [begin, end), as views; those of a keyed jagged field are copies. `end` may lie
  /// past the last.
  Batch slice(int64_t begin, int64_t end) const;
  /// Copies of the samples at `indices`.
  Batch select(const at::Tensor& indices) const;
  /// Does not wait for a copy to an accelerator.
  Batch to(at::Device device) const;
  /// In page-locked memory, from which a GPU copies in the background.
  Batch pinned() const;

 private:
  std::optional<size_t> find(FieldKey key) const;
  const Field& field(FieldKey key) const;

  std::vector<Field> fields_;
};

namespace detail {

/// The tensor that holds a field's data: its values or its labels.
COMPOSER_API const at::Tensor& data_of(const Batch::Value& value);

/// Whether that tensor's rows are entries of samples, and not the samples themselves.
COMPOSER_API bool is_jagged(const Batch::Value& value);

}  // namespace detail
}  // namespace composer
