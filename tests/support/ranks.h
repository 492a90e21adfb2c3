// Runs part of a test case in several real processes.
#pragma once

#include <chrono>
#include <cstdio>
#include <functional>
#include <iostream>
#include <memory>
#include <string>

#include <ATen/Parallel.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/distributed/detail/launcher.h>
#include <composer/distributed/join.h>

#include <tests/support/test.h>

namespace composer::test {
namespace ranks_detail {

inline constexpr const char* call_variable = "TEST_RANKS_CALL";
inline constexpr const char* folder_variable = "TEST_RANKS_FOLDER";

/// What doctest is running, and whether it has seen a failure.
struct Progress {
  std::string test_case;
  std::string file;
  int calls = 0;
  bool failed = false;
  std::unique_ptr<TemporaryFolder> folder;
};
inline Progress progress;

class Listener final : public doctest::IReporter {
 public:
  explicit Listener(const doctest::ContextOptions& /*options*/) {}

  void test_case_start(const doctest::TestCaseData& test) override {
    progress = {test.m_name, test.m_file.c_str()};
  }
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override { progress = {}; }
  void log_assert(const doctest::AssertData& check) override {
    progress.failed |= check.m_failed && (check.m_at & doctest::assertType::is_warn) == 0;
  }
  void log_message(const doctest::MessageData& message) override {
    progress.failed |= (message.m_severity & doctest::assertType::is_warn) == 0;
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
};
inline const int listening = doctest::registerReporter<Listener>("ranks", 0, /*isReporter=*/false);

/// doctest's filters are lists with commas.
inline std::string filter_for(std::string_view name) {
  std::string filter;
  for (const char c : name) filter += c == ',' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return filter;
}

using Body = std::function<void(std::shared_ptr<ProcessGroup>)>;

[[noreturn]] inline void be_rank(const Body& body, const JoinOptions& options) {
  at::set_num_threads(1);
  progress.failed = false;
  const auto group = join_ranks(options);
  body(group);
  if (!progress.failed) group->barrier();
  std::cout.flush();
  static_cast<void>(std::fflush(nullptr));
  std::_Exit(progress.failed ? 1 : 0);
}

}  // namespace ranks_detail

/// Whether this process is one that `on_ranks` has started.
inline bool is_rank() { return std::getenv(ranks_detail::call_variable) != nullptr; }

/// A folder that a test case shares with all its ranks, from its start to its end.
inline std::filesystem::path shared_folder() {
  if (is_rank()) return std::getenv(ranks_detail::folder_variable);
  auto& folder = ranks_detail::progress.folder;
  if (!folder) folder = std::make_unique<TemporaryFolder>();
  return folder->path();
}

/// Runs `body` in `count` processes of one thread, and fails if a check fails in one, or it hangs.
///
/// Each process runs the test case from its start, skips the earlier calls, and ends after this
/// one. So code before a call runs in every rank too: put what writes to `shared_folder()`, or
/// reads what earlier ranks left there, inside a body or under `if (!is_rank())`.
inline void on_ranks(int count, const ranks_detail::Body& body,
                     const JoinOptions& options = {.timeout = std::chrono::minutes(2)}) {
  using namespace ranks_detail;
  const std::string call = std::to_string(progress.calls++);
  if (is_rank()) {
    if (call == std::getenv(call_variable)) be_rank(body, options);
    return;
  }
  const TemporaryFolder logs;
  const auto log_of = [&](int rank) { return logs / std::to_string(rank); };
  detail::RankProcesses ranks({
      .command = {detail::own_program(), "--test-case=" + filter_for(progress.test_case),
                  "--source-file=" + filter_for(progress.file), "--no-intro", "--no-skip"},
      .topology = {.nproc = count},
      .variables = {{call_variable, call},
                    {folder_variable, shared_folder().string()},
                    {"OMP_NUM_THREADS", "1"}},
      .output =
          [&](const Placement& at) { return detail::RankOutput{log_of(at.rank), log_of(at.rank)}; },
  });
  const detail::LaunchResult result = ranks.wait(std::chrono::minutes(5));

  std::string output;
  for (int rank = 0; rank < count; ++rank) {
    const std::string text = detail::read_file(log_of(rank), /*max_bytes=*/1 << 26);
    if (!text.empty()) output += fmt::format("\n--- rank {} of {} ---\n{}", rank, count, text);
  }
  // A rank that got here would have exited without doctest's summary.
  const bool ran = output.find("[doctest] test cases:") == std::string::npos;
  const std::string cause = result.failure     ? result.failure->message
                            : result.timed_out ? "the ranks hang"
                                               : "the ranks did not reach this call";
  const bool passed = !result.failure && !result.timed_out && ran;
  REQUIRE_MESSAGE(passed, cause, output);
  if (!output.empty()) MESSAGE(output);
}

}  // namespace composer::test
