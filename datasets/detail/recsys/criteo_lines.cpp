#include <composer/datasets/detail/recsys/criteo_lines.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include <composer/base/detail/text.h>
#include <composer/base/error.h>
#include <composer/hparams/detail/wording.h>

namespace composer::detail {
namespace {

constexpr size_t max_line_bytes = 10'000;
constexpr int64_t feature_fields = criteo_counts + criteo_categories;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

Compression compression_of_lines(std::string_view head) {
  return head.starts_with(gzip_magic) ? Compression::gzip : Compression::none;
}

int64_t fields_of(std::string_view line) { return 1 + std::ranges::count(line, '\t'); }

std::optional<Frame> first_line(std::string_view bytes, bool ends_file) {
  const size_t end = std::min(bytes.find('\n'), bytes.size());
  if (end > max_line_bytes) {
    throw DataError(
        "the line is longer than the limit of {} bytes; give lines of text that end in LF or CRLF, "
        "plain or gzipped",
        max_line_bytes);
  }
  if (end == bytes.size() && !ends_file) return std::nullopt;
  std::string_view line = bytes.substr(0, end);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  const bool is_blank = line.find_first_not_of(' ') == std::string_view::npos;
  // A download that broke off is found as the file is indexed, and not hours into a run.
  if (end == bytes.size() && !is_blank && fields_of(line) < feature_fields) {
    throw DataError(
        "the file ends within the line, after {} of its fields between tabs; replace it with a "
        "whole copy, or remove the line",
        fields_of(line));
  }
  return Frame{std::min(end + 1, bytes.size()), is_blank ? std::nullopt : std::optional(line)};
}

/// The fields of one line, from left to right.
class Fields {
 public:
  explicit Fields(std::string_view line) : next_(line.data()), end_(next_ + line.size()) {}

  /// Unset if the field is empty. pandas writes `3.0` in a column that has gaps.
  std::optional<double> number(std::string_view what) {
    if (const auto whole = plain_integer(10)) return static_cast<double>(*whole);
    const std::string_view text = take();
    const auto value = parse_number(text);
    if (!value && !text.empty()) refuse(text, what);
    return value;
  }

  /// 0 if the field is empty.
  int64_t category() {
    if (const auto id = plain_integer(16)) return *id;
    const std::string_view text = take();
    if (text.empty()) return 0;
    const auto id = Fields(text).plain_integer(16);
    if (!id) refuse(text, "a hexadecimal id below 2^63");
    return *id;
  }

 private:
  /// Takes the field only if it is nothing but digits, as nearly all are.
  std::optional<int64_t> plain_integer(int base) {
    uint64_t value = 0;
    const auto [stop, error] = std::from_chars(next_, end_, value, base);
    const bool is_whole_field = error == std::errc() && (stop == end_ || *stop == '\t');
    if (!is_whole_field || value > std::numeric_limits<int64_t>::max()) return std::nullopt;
    move_past(stop);
    return value;
  }

  std::string_view take() {
    const std::string_view text(next_, std::find(next_, end_, '\t'));
    move_past(text.data() + text.size());
    return text.empty() ? text : trim(text);
  }

  void move_past(const char* field_end) {
    next_ = field_end == end_ ? end_ : field_end + 1;
    ++taken_;
  }

  [[noreturn]] void refuse(std::string_view text, std::string_view what) const {
    throw DataError("field {} is {}, and not {}; correct the line, or remove it if it is a header",
                    taken_, quote(text), what);
  }

  const char* next_;
  const char* end_;
  int taken_ = 0;
};

float label_of(Fields& fields) {
  const auto label = fields.number("a label");
  if (label == 0.0 || label == 1.0) return static_cast<float>(*label);
  throw DataError("the label is {}; make it 0 or 1", label ? fmt::to_string(*label) : "missing");
}

}  // namespace

const RecordFormat criteo_format{"line", compression_of_lines, first_line};

bool has_criteo_label(std::string_view line) {
  const int64_t fields = fields_of(line);
  if (fields == feature_fields || fields == feature_fields + 1) return fields > feature_fields;
  throw DataError(
      "the line has {} field{}, and not Criteo's {}, or {} without a label; give text with tabs "
      "between the fields and no header, and unpack any archive or compression but gzip",
      fields, fields == 1 ? "" : "s", feature_fields + 1, feature_fields);
}

void add_criteo_line(std::string_view line, bool labelled, ExampleColumns& examples) {
  const int64_t expected = feature_fields + (labelled ? 1 : 0);
  if (const int64_t found = fields_of(line); found != expected) {
    throw DataError("the line has {} field{}, and the first has {}; correct or remove it", found,
                    found == 1 ? "" : "s", expected);
  }
  Fields fields(line);
  if (labelled) examples.labels.push_back(label_of(fields));
  for (int64_t i = 0; i < criteo_counts; ++i) {
    const double count = fields.number("a number").value_or(0);
    examples.dense.push_back(static_cast<float>(std::log(1 + std::max(count, 0.0))));
  }
  examples.sparse.resize(criteo_categories);
  for (Bags& bags : examples.sparse) {
    bags.ids.push_back(fields.category());
    bags.lengths.push_back(1);
  }
  ++examples.samples;
}

}  // namespace composer::detail
