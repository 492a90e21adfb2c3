#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace composer::report {

/// How far a run had come.
struct Position {
  int64_t batch = 0;
  int64_t sample = 0;
};

struct Point {
  Position position;
  /// NaN for a `null`.
  double value = 0;
};

/// Neighbouring points as one. It keeps their range, so that thinning hides no spike.
struct Bin {
  Position first;
  Position last;
  int64_t finite = 0;
  int64_t nulls = 0;
  /// These three are of the finite values.
  double mean = 0;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void append(const Bin& next);
};

/// One key's values in a run of any length, in bounded memory.
class Curve {
 public:
  static constexpr size_t most_bins = 512;

  void add(const Point& point);
  /// Joins neighbours until there are at most `count` bins, which must be positive.
  void thin_to(size_t count);

  const std::vector<Bin>& bins() const { return bins_; }

  // These are exact. Of equal extremes, the first counts.
  const Point& last() const { return last_; }
  const std::optional<Point>& lowest() const { return lowest_; }
  const std::optional<Point>& highest() const { return highest_; }

 private:
  std::vector<Bin> bins_;
  int64_t points_per_bin_ = 1;
  Point last_;
  std::optional<Point> lowest_;
  std::optional<Point> highest_;
};

}  // namespace composer::report
