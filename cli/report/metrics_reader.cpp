#include <composer/cli/report/metrics_reader.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>

#include <nlohmann/json.hpp>

#include <composer/base/detail/files.h>
#include <composer/base/detail/text.h>
#include <composer/base/error.h>

namespace composer::report {
namespace {

using Json = nlohmann::json;

constexpr std::streamsize most_line_bytes = 4 << 20;
constexpr size_t most_keys = 20'000;
constexpr double largest_count = 0x1p53;

bool is_counter(std::string_view key) {
  constexpr auto counters =
      std::to_array<std::string_view>({"time/epoch", "time/token", "time/batch_in_epoch",
                                       "time/sample_in_epoch", "time/token_in_epoch"});
  return std::ranges::find(counters, key) != counters.end();
}

/// Takes one line's flat object from the parser's events, without building a tree.
class Line final : public Json::json_sax_t {
 public:
  /// On failure, `fault` says why.
  bool parse(std::string_view text) {
    values.clear();
    batch = sample = std::nullopt;
    in_object_ = false;
    text_ = text;
    // The parser would take it for the end of the line.
    if (text.find('\0') != std::string_view::npos) return fail("the line holds a zero byte");
    return Json::sax_parse(text, this);
  }

  std::vector<std::pair<std::string, double>> values;
  std::optional<int64_t> batch;
  std::optional<int64_t> sample;
  std::string fault;
  /// Whether the only fault is that the object stops early.
  bool unfinished = false;

  bool start_object(size_t /*size*/) override {
    return !std::exchange(in_object_, true) || refuse();
  }
  bool end_object() override { return true; }
  bool key(std::string& name) override {
    key_ = name;
    return true;
  }

  bool null() override { return add(std::nan("")); }
  bool number_integer(int64_t value) override { return add(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) override { return add(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }

  bool boolean(bool /*value*/) override { return refuse(); }
  bool string(std::string& /*value*/) override { return refuse(); }
  bool binary(Json::binary_t& /*value*/) override { return refuse(); }
  bool start_array(size_t /*size*/) override { return refuse(); }
  bool end_array() override { return refuse(); }

  bool parse_error(size_t column, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    unfinished = in_object_ && column > text_.size();
    if (unfinished) return fail("the line stops inside its object");
    return fail(fmt::format("the line is not valid JSON at column {}, near {:?}", column,
                            text_.substr(column - std::min<size_t>(column, 10), 20)));
  }

 private:
  bool add(double value) {
    if (!in_object_) return refuse();
    if (key_ == "time/batch") return set_count(batch, value);
    if (key_ == "time/sample") return set_count(sample, value);
    if (!is_counter(key_)) values.emplace_back(std::move(key_), value);
    return true;
  }

  bool set_count(std::optional<int64_t>& count, double value) {
    if (value < 0 || value > largest_count || value != std::trunc(value)) {
      return fail(fmt::format("{} is {}, which is not a count", key_, value));
    }
    count = static_cast<int64_t>(value);
    return true;
  }

  bool refuse() {
    return fail(in_object_ ? fmt::format("{:?} is neither a number nor null", key_.substr(0, 100))
                           : "the line is not a JSON object");
  }

  bool fail(std::string reason) {
    fault = std::move(reason);
    return false;
  }

  std::string key_;
  std::string_view text_;
  bool in_object_ = false;
};

class Reader {
 public:
  explicit Reader(std::string_view name) : name_(name) {}

  Metrics read(std::istream& file) && {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): most of it is never touched, so it is not zeroed.
    const auto buffer = std::make_unique_for_overwrite<char[]>(most_line_bytes + 1);
    for (; !file.eof(); ++number_) {
      file.getline(buffer.get(), most_line_bytes + 1);
      if (file.bad()) throw DataError("cannot read {}: {}", name_, detail::system_reason());
      if (file.fail() && !file.eof()) fail("the line is longer than the limit of 4 MiB");
      const bool whole = !file.eof();
      add_line({buffer.get(), static_cast<size_t>(file.gcount() - (whole ? 1 : 0))}, whole);
    }
    return std::move(metrics_);
  }

 private:
  void add_line(std::string_view text, bool whole) {
    if (detail::trim(text).empty()) return;
    if (!line_.parse(text)) {
      if (whole || !line_.unfinished) fail(line_.fault);
      metrics_.torn = true;
      return;
    }
    if (!line_.batch) fail("the line has no time/batch");
    if (*line_.batch < metrics_.end.batch) {
      fail(fmt::format("time/batch goes back from {} to {}", metrics_.end.batch, *line_.batch));
    }
    metrics_.end = {*line_.batch, line_.sample.value_or(0)};
    if (!line_.sample) metrics_.counts_samples = false;
    for (const auto& [key, value] : line_.values) metrics_.curves[key].add({metrics_.end, value});
    if (metrics_.curves.size() > most_keys) {
      fail(fmt::format("the file has more keys than the limit of {}", most_keys));
    }
  }

  [[noreturn]] void fail(std::string_view reason) const {
    throw DataError("{}:{}: {}; check that this is one run's metrics file, or remove the line",
                    name_, number_, reason);
  }

  std::string_view name_;
  int64_t number_ = 1;
  Line line_;
  Metrics metrics_;
};

}  // namespace

Metrics read_metrics(std::istream& file, std::string_view name) { return Reader(name).read(file); }

}  // namespace composer::report
