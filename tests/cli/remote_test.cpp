#include <csignal>
#include <string>
#include <vector>

#include <composer/base/detail/files.h>
#include <composer/base/detail/store.h>

#include <tests/cli/resuming.h>
#include <tests/stores/s3_server.h>
#include <tests/stores/tls_server.h>
#include <tests/support/composer_process.h>
#include <tests/support/loopback_server.h>
#include <tests/support/scoped_variable.h>
#include <tests/support/wait_until.h>

#include <tests/support/test.h>

namespace composer::test::remote_test {
namespace {

using doctest::Contains;
using Words = std::vector<std::string>;

struct Remote : Workspace {
  static Words training(const std::string& name, const std::string& folder, Words more = {}) {
    more.insert(more.begin(), {"-f", "run.yaml", "--seed=1", "--num_threads=1", "--run_name", name,
                               "--save_folder", folder});
    return more;
  }

  std::string output_of(const Words& words) const {
    const Outcome outcome = run(words);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome.out;
  }

  /// The line of `composer eval` that has the loss.
  std::string loss_of(const std::string& load_path, Words more = {}) const {
    more.insert(more.begin(), {"eval", "-f", "run.yaml", "--seed=1", "--load_strict_model_weights",
                               "--load_path", load_path});
    const std::string out = output_of(more);
    const size_t start = out.find("CrossEntropy");
    return out.substr(start, out.find('\n', start) - start);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Remote, "a run without URLs loads no component") {
  const ComposerProcess process(path(), training("a", "saved", {"--max_duration=1e9ba"}));
  wait_until([&] { return exists(path() / "saved/latest"); });
  const std::string libraries =
      detail::read_file(fmt::format("/proc/{}/maps", process.id()), 1 << 24);
  ::kill(process.id(), SIGKILL);
  process.wait();
  CHECK(libraries == Contains("libcomposer_engine"));
  for (const char* name : {"libarrow", "libaws", "object_store", "http_store"}) {
    CHECK_MESSAGE(libraries.find(name) == std::string::npos, name);
  }
}

TEST_CASE_FIXTURE(Remote, "a run that saves to S3 survives SIGKILL" * needs_s3()) {
  S3Server::get();
  const Words keys{"--autoresume", "--max_duration=150ba", "--save_interval=3ba",
                   "--save_num_checkpoints_to_keep=2"};
  const std::string folder = "s3://runs/killed";
  const auto latest = [&] {
    const auto file = detail::store_for(folder)->open(folder + "/latest", {});
    return file ? file->read_text(0, file->size()) : "";
  };
  for (int kill = 0; kill < 3; ++kill) {
    const std::string before = latest();
    const ComposerProcess process(path(), training("a", folder, keys));
    wait_until([&] { return latest() != before; });
    ::kill(process.id(), SIGKILL);
    const Outcome outcome = process.wait();
    REQUIRE_MESSAGE(outcome.status == -SIGKILL, outcome.err);
  }
  const Outcome last = run(training("a", folder, keys));
  CHECK_MESSAGE(last.status == 0, last.err);
  CHECK(last.err == Contains("resuming from s3://runs/killed/"));

  output_of(training("b", "straight", keys));
  CHECK(differences(folder, path() / "straight").empty());
  CHECK(entries_of(folder) == entries_of(path() / "straight"));
  CHECK(read("runs/a/metrics.jsonl") == read("runs/b/metrics.jsonl"));
}

TEST_CASE_FIXTURE(Remote, "load_path takes S3's checkpoints, pointers and files" * needs_s3()) {
  const std::string& endpoint = S3Server::get().endpoint();
  output_of(training("a", "s3://runs/loaded"));
  output_of(training("b", "saved"));
  const std::string first = loss_of("saved/ep1-ba8");
  const std::string last = loss_of("saved");
  CHECK(first != last);
  CHECK(loss_of("s3://runs/loaded/ep1-ba8") == first);
  CHECK(loss_of("s3://runs/loaded/latest") == last);
  CHECK(loss_of("ep1-ba8",
                {"--load_object_store.s3.bucket=runs", "--load_object_store.s3.prefix=loaded/",
                 "--load_object_store.s3.endpoint_url", endpoint}) == first);
  output_of({"export", "s3://runs/loaded", "-o", "s3://runs/weights.safetensors"});
  CHECK(loss_of("s3://runs/weights.safetensors") == last);
}

TEST_CASE_FIXTURE(Remote, "a bucket that cannot be written stops the run at once" * needs_s3()) {
  S3Server::get();
  const Outcome outcome = run(training("a", "s3://absent/a"));
  CHECK(outcome.status == 1);
  CHECK(outcome.err == Contains("there is no bucket 'absent'"));
  CHECK(size_of(path() / "runs/a/metrics.jsonl") == 0);
}

TEST_CASE_FIXTURE(Remote, "load_path takes a checkpoint's folder on a web server") {
  output_of(training("a", "saved"));
  LoopbackServer::Responses files;
  for (const std::string& name : entries_of(path() / "saved/ep1-ba8")) {
    files["/ep1-ba8/" + name] = LoopbackServer::ok(read("saved/ep1-ba8/" + name));
  }
  const TlsServer server(files);
  const ScopedVariable trusted("CURL_CA_BUNDLE", server.certificate_file());
  output_of(training("b", "continued", {"--load_path", server.url() + "/ep1-ba8"}));
  CHECK(differences(path() / "continued", path() / "saved").empty());
}

TEST_CASE_FIXTURE(Remote, "load_path takes a checkpoint of Composer's, also from a URL") {
  const auto recordings = std::filesystem::absolute("tests/checkpoint/torch_save");
  write("run.yaml", R"(model: {sequential: {layers: [flatten, linear: {out_features: 3}]}}
val_dataset: {synthetic: {total_dataset_size: 64, data_shape: [2, 3, 4], num_classes: 3}}
eval_batch_size: 8
)");
  const LoopbackServer server(
      {{"/a.pt", LoopbackServer::ok(detail::read_file(recordings / "composer.pt", 1 << 20))}});
  const std::string expected = loss_of(recordings / "expected.safetensors");
  CHECK(loss_of(recordings / "composer.pt") == expected);
  CHECK(loss_of(server.url() + "/a.pt") == expected);
}

TEST_CASE_FIXTURE(Remote, "load_object_store is checked with the rest of the file") {
  const auto errors = [&](const std::string& keys) {
    write("more.yaml", read("run.yaml") + keys);
    return run({"-f", "more.yaml", "--validate"}).err;
  };
  CHECK(errors("load_path: a\nload_object_store: {s3: {bucket: b}}").empty());
  CHECK(errors("load_object_store: {s3: {bucket: b}}") == Contains("needs load_path"));
  CHECK(errors("load_path: s3://b/a\nload_object_store: {s3: {bucket: b}}") ==
        Contains("not a URL"));
  CHECK(errors("load_path: a\nload_object_store: {sftp: {host: b}}") == Contains("SFTP"));
  CHECK(errors("load_path: a\nload_object_store: {s3: {bucket: b/c}}") == Contains("name alone"));
}

}  // namespace composer::test::remote_test
