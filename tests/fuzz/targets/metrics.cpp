// A metrics file, and the report that is made of it.
#include <sstream>

#include <nlohmann/json.hpp>

#include <composer/cli/report/page.h>

#include <tests/fuzz/target.h>

namespace composer::fuzz {
namespace {

report::Metrics read(std::string_view bytes) {
  std::istringstream file{std::string(bytes)};
  return report::read_metrics(file, "fuzzed");
}

void check_curve(report::Curve curve) {
  curve.thin_to(2);
  for (const report::Bin& bin : curve.bins()) {
    require(bin.first.batch <= bin.last.batch, "a bin runs forwards");
    if (bin.finite == 0) continue;
    require(curve.lowest()->value <= bin.low && bin.low <= bin.mean && bin.mean <= bin.high &&
                bin.high <= curve.highest()->value,
            "a mean lies within its range");
  }
}

bool check_metrics(std::string_view bytes) {
  const auto metrics = unless_refused<DataError>([&] { return read(bytes); });
  if (!metrics) return false;
  for (const auto& [key, curve] : metrics->curves) check_curve(curve);

  const std::string_view earlier = bytes.substr(0, bytes.size() * 2 / 3);
  // Only a byte order mark can be torn outside an object.
  if (bytes.find('\xEF') == std::string_view::npos) {
    require(read(earlier).end.batch <= metrics->end.batch, "a file can be read at any moment");
  }

  const std::string page = report::render_page({{.name = std::string(bytes), .metrics = *metrics}});
  const size_t start = page.find("id=\"data\">") + 10;
  require(nlohmann::json::accept(page.substr(start, page.find('<', start) - start)),
          "the page's data is JSON up to its end tag");
  return true;
}

Seeds metrics_seeds() {
  return {R"({"time/batch":0,"time/epoch":0,"time/sample":0,"rank_zero_seed":17}
{"time/batch":1,"time/sample":128,"loss/train/total":2.3125,"lr-SGD/group0":5e-04}
{"time/batch":2,"time/sample":256,"loss/train/total":null,"norm/</script>\u00e9":-1.7e308}
{"time/batch":3,"time/sample":384,"loss/train/total":1.5,"metrics/eval/Accuracy":0.91}
)"};
}

}  // namespace

const Target metrics_target{check_metrics, metrics_seeds};

}  // namespace composer::fuzz
