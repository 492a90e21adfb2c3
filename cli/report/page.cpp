#include <composer/cli/report/page.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <composer/cli/report/page_data.h>
#include <composer/embedded/report_assets.h>

namespace composer::report {
namespace {

/// Users' text reaches the page only here, and the script shows it only as text nodes. Without a
/// `<` it can neither end its element nor open a comment.
std::string as_script_text(const nlohmann::json& data) {
  std::string text;
  for (const char c : data.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string render_page(const std::vector<Run>& runs) {
  using namespace embedded;
  return fmt::format(
      page_html, fmt::arg("style", page_css), fmt::arg("data", as_script_text(page_data(runs))),
      fmt::arg("script",
               fmt::format("{}{}{}{}{}", dom_js, scales_js, chart_js, tables_js, page_js)));
}

}  // namespace composer::report
