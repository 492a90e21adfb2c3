// The files in tests/datasets/tables are pandas' and pyarrow's, from scripts/record/tables.py.
#include <ATen/ATen.h>

#include <composer/base/detail/files.h>
#include <composer/base/error.h>
#include <composer/datasets/table.h>

#include <tests/datasets/helpers.h>
#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::table_test {
namespace {

using namespace std::string_literals;
using Floats = std::vector<float>;
using Labels = std::vector<int64_t>;

const std::string recorded = "tests/datasets/tables/";

template <class T>
std::vector<T> elements(const at::Tensor& tensor) {
  return {tensor.const_data_ptr<T>(), tensor.const_data_ptr<T>() + tensor.numel()};
}
Floats inputs(const std::shared_ptr<Dataset>& data) { return elements<float>(all_of(*data)[0]); }
Labels labels(const std::shared_ptr<Dataset>& data) { return elements<int64_t>(all_of(*data)[1]); }

/// The target is `y`, unless another is given.
std::shared_ptr<Dataset> csv(std::string_view text, TableDatasetHparams hparams = {},
                             const std::string& split = "train") {
  const TemporaryFolder folder;
  hparams.path = folder.write("t.csv", text);
  if (hparams.target.empty() && !hparams.training) hparams.target = {"y"};
  return TableDataset::make(hparams, {.split = split});
}

void check_is_fruit(const std::shared_ptr<Dataset>& data) {
  CHECK(inputs(data) == Floats{1.5, 3, 1, -0.25, 1000, 0, 1234.5, 7, 1});
  CHECK(labels(data) == Labels{1, 0, 1});
  CHECK(data->shape().num_classes == 2);
}

TEST_SUITE_BEGIN("tables" * needs_tables());

TEST_CASE("table reads what pandas writes, without its index") {
  for (const char* name :
       {"pandas.csv", "pandas_german.csv", "pandas_utf16.tsv", "pandas.parquet"}) {
    CAPTURE(name);
    check_is_fruit(TableDataset::make({.path = recorded + name, .target = {"fruit"}}));
    const auto data = TableDataset::make(
        {.path = recorded + name, .target = {"fruit"}, .features = {"count", "größe"}});
    CHECK(inputs(data) == Floats{3, 1.5, 1000, -0.25, 7, 1234.5});
  }
}

TEST_CASE("a CSV as spreadsheets save it gives the clean file's result") {
  const std::vector<std::pair<const char*, std::string>> files{
      {"mark, CRLF",
       "\xef\xbb\xbf"
       "a,b,c,y\r\n1.5,3,1,p\r\n-0.25,1000,0,a\r\n1234.5,7,1,p"},
      {"CR", "a,b,c,y\r1.5,3,1,p\r-0.25,1000,0,a\r1234.5,7,1,p\r"},
      {"German", "a;b;c;y\n1,5;3;1;p\n-0,25;1.000;0;a\n1.234,5;7;1;p\n"},
      {"French", "a;b;c;y\n1,5;3;1;p\n\u22120,25;1\u00a0000;0;a\n1\u202f234,5;7;1;p\n"},
      {"Swiss", "a;b;c;y\n1.5;3;1;p\n-0.25;1'000;0;a\n1'234.5;7;1;p\n"},
      {"thousands", "a,b,c,y\n1.5,3,TRUE,p\n-.25,\"1,000\",FALSE,a\n\"1,234.5\",+7,True,p\n"},
      {"quoted commas", "a,b,c,y\n\"1,5\",3,1,p\n\"-0,25\",1E+03,0,a\n\"1234,5\",7,1,p\n"},
      {"sep", "sep=:\na:b:c:y\n1.5:3:1:p\n-0.25:1000:0:a\n1234.5:7:1:p\n"},
      {"titles",
       "y,,,\nFruit; 2024, all\n\n,,,\n"
       "a,b,c,y\n1.5,3,1,p\n,,,\n\n-0.25,1000,0,a\n1234.5,7,1,p\n,,,\n"},
      {"empty columns", ",a,,b,c,y,,\n,1.5,,3,1,p,,\n,-0.25,,1000,0,a,,\n,1234.5,,7,1,p\n"},
      {"padding", " a , \"b\" ,c,\u00a0y \n 1.5 , 3,1, \"p\"\n-0.25,1000,0,a \n1234.5,7,1,p\n"},
      {"quotes",
       "\"a\nin cm\",b,c,\"y\"\n"
       "\"1.5\",3,1,\"p,\"\"q\"\"\"\n-0.25,1000,0,a\n1234.5,7,1,\"p,\"\"q\"\"\"\n"},
  };
  for (const auto& file : files) {
    CAPTURE(std::string(file.first));
    check_is_fruit(csv(file.second));
  }
  check_is_fruit(csv(gzipped(files.front().second)));
  check_is_fruit(csv("a b c y\n1.5 3 1 p\n-0.25 1000 0 a\n1234.5 7 1 p\n", {.delimiter = " "}));
}

TEST_CASE("a number that can be read in two ways is refused, unless something settles it") {
  CHECK_FAILS(DataError,
              "t.csv, line 3, column 'a': '1,234' can be read in two ways; set decimal to point "
              "for 1234, or comma for 1.234",
              csv("a;y\n5;p\n1,234;q\n"));
  CHECK_FAILS(DataError, "'1.234' can be read", csv("a\ty\n1.234\tp\n"));
  CHECK_FAILS(DataError, "'1,234' can be read", csv("a,y\n2.125,p\n\"1,234\",p\n"));
  CHECK(inputs(csv("a,y\n1.234,p\n")) == Floats{1.234F});
  CHECK(inputs(csv("a;y\n0,234;p\n")) == Floats{0.234F});
  CHECK(inputs(csv("a;y\n1,234;p\n", {.decimal = DecimalMark::point})) == Floats{1234});
  CHECK(inputs(csv("a;y\n1,234;p\n", {.decimal = DecimalMark::comma})) == Floats{1.234F});
  CHECK_FAILS(DataError, "'2,5' has a decimal comma, but '1.5' on line 2 a point",
              csv("a;y\n1.5;p\n2,5;p\n"));
  CHECK_FAILS(DataError, "line 3: the row has 3 cells", csv("a,y\n5,0\n1,234,1\n"));
  CHECK_FAILS(DataError, "line 3: the row has 4 cells",
              csv("a,y,note\n5,0,\n1,234,1,\n", {.features = {"a"}}));
}

TEST_CASE("a table's faults are named with their place") {
  CHECK_FAILS(DataError, "line 6, column 'b': the value is missing; fill it in",
              csv("Title\n\na,b,y\n1,2,\"p\nq\"\n3,,p\n"));
  CHECK_FAILS(DataError, "line 2, column 'a': the value is missing (NaN)", csv("a,y\nNaN,p\n"));
  CHECK_FAILS(DataError, "line 3, column 'y': the value is missing", csv("a,y\n1,p\n2,\n"));
  for (const std::string cell : {"red", "12%", "$5", "inf", "1e", "1.2.3", "0x10", "12 34", "-"}) {
    CHECK_FAILS(DataError, ("'" + cell + "' is not a number").c_str(), csv("a,y\n" + cell + ",p"));
  }
  CHECK_FAILS(DataError, "too large", csv("a,y\n1e39,p\n"));
  CHECK_FAILS(DataError, "did you mean 'species'?",
              csv("Iris\na;species\n1;p\n", {.target = {"speceis"}}));
  CHECK_FAILS(DataError, "no column 'spam'", csv("a,class\n1,spam\n2,ham\n", {.target = {"spam"}}));
  CHECK_FAILS(DataError, "add a first row of names", csv("1,2\n3,4\n"));
  CHECK_FAILS(DataError, "set delimiter", csv("a:y\n1:2\n"));
  CHECK_FAILS(DataError, "2 columns named 'a'", csv("a,a,y\n1,2,p\n"));
  CHECK_FAILS(DataError, "column 2 has values but no name", csv("a,,y\n1,2,p\n"));
  CHECK_FAILS(DataError, "line 3: the row has 1 cells", csv("a,y\n1,p\nSource: us\n"));
  CHECK_FAILS(DataError, "line 3: a quote never closes", csv("a,y\n1,p\n2,\"q\n3,p\n"));
  CHECK_FAILS(DataError, "row of totals", csv("id,a,y\nx,1,.5\nTotal,1,.5\n", {.features = {"a"}}));
  for (const std::string word : {"Average", "Mean", "Subtotal"}) {
    CHECK_FAILS(DataError, "totals or averages",
                csv("id,a,y\nx,1,.5\n" + word + ",1,.5\n", {.features = {"a"}}));
  }
  CHECK_FAILS(DataError, "if it is a class, list all the labels", csv("a,y\n1,EU\n2,NA\n"));
  CHECK_FAILS(DataError, "is empty", csv(""));
  CHECK_FAILS(DataError, "has no rows", csv("a,y\n"));
  CHECK_FAILS(DataError, "save the sheet as CSV", csv("PK\3\4"));
  CHECK_FAILS(DataError, "zero bytes", csv("a\0,\0y\0"s));
  CHECK_FAILS(DataError, "line 2: the text is neither", csv("a,y\n1,\x81\n"));
}

TEST_CASE("Parquet's numeric types are numbers, and its others are refused") {
  const auto open = [](const std::vector<std::string>& features) {
    return TableDataset::make(
        {.path = recorded + "kinds.parquet", .target = {"y"}, .features = features});
  };
  CHECK(inputs(open({"half", "money", "byte"})) == Floats{0.5, 1.25, 1, 2, -3.5, 255});
  CHECK(labels(open({"half"})) == Labels{0, 1});
  CHECK_FAILS(DataError, "row 2, column 'gap': the value is missing", open({"gap"}));
  CHECK_FAILS(DataError, "row 1, column 'nan': the value is missing (nan)", open({"nan"}));
  CHECK_FAILS(DataError, "'1970-01-01' is not a number", open({"day"}));
  CHECK_FAILS(DataError, "column 'list' holds list", open({"list"}));
  CHECK_FAILS(DataError, "cannot read the Parquet file",
              csv(detail::read_file(recorded + "kinds.parquet", 1 << 20).substr(0, 300)));
}

TEST_CASE("the target's values suggest the task, and doubt is an error") {
  CHECK(labels(csv("a,y\n0,2\n0,1.0\n0,3\n")) == Labels{2, 1, 3});
  CHECK(labels(csv("a,y\n0,TRUE\n0,FALSE\n")) == Labels{1, 0});
  CHECK(labels(csv("a,y\n0,b\n0,Z\n0,a\n")) == Labels{2, 0, 1});
  CHECK(labels(csv("a,y\n0,1\n0,-1\n", {.task = SupervisedTask::classification})) == Labels{1, 0});
  CHECK(labels(csv("a,y\n0,NA\n0,2.0\n", {.classes = {"2", "x", "NA"}})) == Labels{2, 0});
  CHECK(csv("a,y\n0,p\n", {.classes = {"p", "q", "r"}})->shape().num_classes == 3);
  CHECK(csv("a,y\n0,0.5\n")->shape().num_targets == 1);
  CHECK(csv("a,y\n0,300\n", {.task = SupervisedTask::regression})->shape().num_targets == 1);
  const auto several = csv("y,a,z\n1,2,3\n4,5,6\n", {.target = {"z", "y"}});
  CHECK(elements<float>(all_of(*several)["target"]) == Floats{3, 1, 6, 4});
  CHECK(several->shape().num_targets == 2);

  CHECK_FAILS(DataError, "from 0 to 300 could be classes or amounts", csv("a,y\n0,300\n0,0\n"));
  CHECK_FAILS(DataError, "'2 kg' is text among numbers", csv("a,y\n0,1.5\n0,2 kg\n"));
  CHECK_FAILS(DataError, "'$1.50' is not a number", csv("a,y\n0,$1.50\n0,$2\n"));
  CHECK_FAILS(DataError, "differ only in case", csv("a,y\n0,Yes\n0,yes\n"));
}

TEST_CASE("a table says what it inferred, and sparse whole numbers are classes by value") {
  const auto summary = [](std::string_view text) { return csv(text)->summary(); };
  CHECK(summary("a,y\n0,cat\n0,cta\n0,cat\n") ==
        "classification of 'y', with 2 classes: 'cat' (2), 'cta' (1)");
  CHECK(summary("a,y\n0,0.5\n") == "regression of 'y'");
  std::string many = "a,y\n0,zz\n";
  for (char name = 'a'; name <= 'z'; ++name) many += fmt::format("0,{0}\n0,{0}\n", name);
  CHECK(summary(many).starts_with(
      "classification of 'y', with 27 classes, the rarest being: 'zz' (1), 'a' (2)"));

  const auto years =
      csv("a,y\n0,2021\n0,999\n0,2019.0\n", {.task = SupervisedTask::classification});
  CHECK(labels(years) == Labels{2, 0, 1});
  CHECK(years->shape().num_classes == 3);
  CHECK(labels(csv("a,y\n0,0\n0,3\n", {.task = SupervisedTask::classification})) == Labels{0, 3});
}

TEST_CASE("an evaluation table has the training table's columns, classes and statistics") {
  const TemporaryFolder folder;
  const auto training = std::make_shared<TableDatasetHparams>(TableDatasetHparams{
      .path = folder.write("train.csv", "a,b,y\n1000000001,5,ant\n1000000005,5,cat\n"),
      .target = {"y"},
      .standardize = true});
  CHECK(inputs(TableDataset::make(*training)) == Floats{-1, 0, 1, 0});
  const auto evaluate = [&](std::string_view text, TableDatasetHparams hparams = {}) {
    hparams.training = training;
    return csv(text, hparams, "eval");
  };
  const auto data = evaluate("y;extra;b;a\ncat;x;7;1000000009\n");
  CHECK(inputs(data) == Floats{3, 2});
  CHECK(labels(data) == Labels{1});
  const auto unlabelled = evaluate("a,b\n1,2\n");
  CHECK(!all_of(*unlabelled).contains("target"));
  CHECK(unlabelled->shape().num_classes == 2);
  CHECK_FAILS(DataError, "has no targets", evaluate("a,b\n1,2\n", {.target = {"y"}}));

  CHECK_FAILS(DataError, "line 2, column 'y': 'bee' is not one of the training classes",
              evaluate("a,b,y\n1,2,bee\n"));
  CHECK_FAILS(ConfigError, "the training table's classes",
              evaluate("a,b,y\n1,2,ant\n", {.classes = {"cat", "ant"}}));
  CHECK_FAILS(ConfigError, "the training table's features",
              evaluate("a,b,y\n1,2,ant\n", {.features = {"b", "a"}}));
  CHECK_FAILS(ConfigError, "the training table's standardize",
              evaluate("a,b,y\n1,2,ant\n", {.standardize = false}));
  CHECK_FAILS(ConfigError, "class order", csv("a,y\n1,ant\n", {}, "eval"));
  CHECK_FAILS(ConfigError, "statistics", csv("a,y\n1,0\n", {.standardize = true}, "eval"));
  CHECK(labels(csv("a,y\n1,1\n", {}, "eval")) == Labels{1});
}

TEST_CASE("rows that are held out reach neither training nor its statistics") {
  const TemporaryFolder folder;
  const auto path = folder.write("t.csv", "a,y\n1,1.5\n3,3.5\n9,9.5\n");
  const auto training = std::make_shared<TableDatasetHparams>(
      TableDatasetHparams{.path = path, .target = {"y"}, .standardize = true, .holdout = {1}});
  const auto held = [&](int64_t count) {
    return TableDataset::make({.path = path, .holdout = {count, true}, .training = training});
  };
  const Batch trained = all_of(*TableDataset::make(*training));
  CHECK(elements<float>(trained["input"]) == Floats{-1, 1});
  const at::Tensor targets = at::cat({trained["target"], all_of(*held(1))["target"]}).flatten();
  CHECK(elements<float>(targets.msort()) == Floats{1.5, 3.5, 9.5});
}

TEST_CASE("a table's keys are checked without its file, and its twin has its shapes") {
  const auto check = [](TableDatasetHparams hparams) {
    hparams.path = "absent.csv";
    return validated(hparams);
  };
  CHECK_NOTHROW(check({.target = {"y"}, .delimiter = "tab"}));
  CHECK_FAILS(ConfigError, "one character", check({.delimiter = ";;"}));
  CHECK_FAILS(ConfigError, "names a target", check({.target = {"y"}, .features = {"y"}}));
  CHECK_FAILS(ConfigError, "one column", check({.target = {"y", "z"}, .classes = {"a"}}));
  CHECK_FAILS(ConfigError, "needs target", TableDataset::make({.path = "absent.csv"}));
  CHECK_FAILS(DataError, "absent.csv", TableDataset::make(check({.target = {"y"}})));

  const auto twin = csv("a,b,y\n1,2,p\n3,4,q\n5,6,r\n", {.synthetic = {.use_synthetic = true}});
  CHECK(all_of(*twin)["input"].sizes() == at::IntArrayRef{3, 2});
  CHECK(inputs(twin) != Floats{1, 2, 3, 4, 5, 6});
  CHECK(twin->shape().num_classes == 3);
}

TEST_SUITE_END();

}  // namespace
}  // namespace composer::test::table_test
