#include <iostream>
#include <string>
#include <string_view>

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

namespace {

/// The end of the path of the file that CTest has asked for, if it has.
std::string chosen_file;
bool has_unmet_needs = false;

/// Names the cases of that file that `Needs` has skipped. Only those have a description.
struct UnmetNeeds final : doctest::IReporter {
  explicit UnmetNeeds(const doctest::ContextOptions& options) : runs_all(options.no_skip) {}

  void test_case_skipped(const doctest::TestCaseData& test) override {
    if (runs_all || test.m_description == nullptr || chosen_file.empty()) return;
    if (!std::string_view(test.m_file.c_str()).ends_with(chosen_file)) return;
    std::cout << "Skipped, since it needs " << test.m_description << ": " << test.m_name << '\n';
    has_unmet_needs = true;
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}

  bool runs_all;
};

DOCTEST_REGISTER_LISTENER("unmet_needs", 2, UnmetNeeds);

}  // namespace

int main(int count, char** arguments) {
  constexpr std::string_view filter = "--source-file=*";
  if (count > 1 && std::string_view(arguments[1]).starts_with(filter)) {
    chosen_file = arguments[1] + filter.size();
  }
  constexpr int skipped = 77;
  const int status = doctest::Context(count, arguments).run();
  return status == 0 && has_unmet_needs ? skipped : status;
}
