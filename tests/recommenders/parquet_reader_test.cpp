// The files are pyarrow's and pandas', from scripts/record/parquet_files.py.
#include <array>
#include <cmath>
#include <limits>

#include <composer/base/detail/files.h>
#include <composer/base/detail/parquet.h>
#include <composer/base/detail/text_id.h>
#include <composer/base/error.h>

#include <tests/support/needs.h>

#include <tests/support/test.h>

namespace composer::test::parquet_reader_test {
namespace {

using Ids = std::vector<int64_t>;
using Nulls = std::vector<bool>;

const std::filesystem::path recorded = "tests/recommenders/parquet";

detail::ColumnValues read(const detail::ParquetReader& file, const std::string& name,
                          detail::ReadAs as = detail::ReadAs::ids) {
  return file.read(std::array{detail::ColumnChoice{name, as}}, {0, file.rows(), file.rows()})
      .front();
}

detail::ColumnValues typed(const std::string& name, detail::ReadAs as = detail::ReadAs::ids) {
  return read(*detail::open_parquet_file(recorded / "types.parquet"), name, as);
}

}  // namespace

TEST_SUITE_BEGIN("tables" * needs_tables());

TEST_CASE("every type of number is read as ids and as numbers") {
  for (const std::string name :
       {"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
        "float32", "float64", "decimal", "cents", "dictionary", "outer.inner"}) {
    CAPTURE(name);
    CHECK(typed(name).ids == Ids{7, 0, 100});
    CHECK(typed(name).nulls == Nulls{false, true, false});
    const std::vector<float> numbers = typed(name, detail::ReadAs::numbers).numbers;
    CHECK((numbers.at(0) == 7 && std::isnan(numbers.at(1)) && numbers.at(2) == 100));
  }
  CHECK(typed("bool").ids == Ids{1, 0, 0});
  CHECK(typed("nothing").nulls == Nulls{true, true, true});
}

TEST_CASE("unsigned ids keep their bits, and unsigned numbers their size") {
  CHECK(typed("top32").ids == Ids{0xffff'ffff, 0x8000'0000, 0});
  for (const std::string name : {"top64", "top_decimal"}) {
    CHECK(typed(name).ids == Ids{-1, std::numeric_limits<int64_t>::min(), 0});
    CHECK(typed(name, detail::ReadAs::numbers).numbers == std::vector<float>{0x1p64, 0x1p63, 0});
  }
}

TEST_CASE("every type of text is hashed") {
  for (const std::string name : {"string", "large_string", "binary", "category"}) {
    const detail::ColumnValues values = typed(name, detail::ReadAs::ids_and_texts);
    CHECK(values.ids == Ids{detail::id_of_text("pear"), 0, detail::id_of_text("größe")});
    CHECK(values.texts == std::vector<std::string>{"pear", "", "größe"});
    CHECK(values.nulls == Nulls{false, true, false});
  }
}

TEST_CASE("lists and maps have offsets, and null ones are empty") {
  for (const std::string name : {"list", "large_list"}) {
    CHECK(typed(name).offsets == Ids{0, 3, 3, 3});
    CHECK(typed(name).ids == Ids{1, 0, 2});
    CHECK(typed(name).nulls == Nulls{false, true, false});
  }
  CHECK(typed("fixed").offsets == Ids{0, 2, 4, 6});
  CHECK(detail::open_parquet_file(recorded / "types.parquet")->column({"fixed"}).list_length == 2);
  CHECK(typed("map.key").ids == Ids{detail::id_of_text("a"), detail::id_of_text("b")});
  CHECK(typed("map.value", detail::ReadAs::numbers).numbers == std::vector<float>{0.5, 2});
  CHECK(typed("map.value", detail::ReadAs::numbers).offsets == Ids{0, 2, 2, 2});
}

TEST_CASE("what is no id or number is refused with its place") {
  CHECK_FAILS(DataError, "row 3, column 'fraction': 2.5 is no id", typed("fraction"));
  CHECK_FAILS(DataError, "row 2, column 'rounded': the id 9007199254740992 is stored as a double",
              typed("rounded"));
  CHECK_FAILS(DataError, "row 3, column 'too_long': the id 18446744073709551616 has more than 64",
              typed("too_long"));
  CHECK_FAILS(DataError, "'day' holds date32", typed("day"));
  CHECK_FAILS(DataError, "'nested' holds list<item: list", typed("nested"));
  CHECK_FAILS(DataError, "'json' holds extension<arrow.json>", typed("json"));
  CHECK_FAILS(DataError, "holds string, and not numbers", typed("string", detail::ReadAs::numbers));
  CHECK_FAILS(DataError, "no column 'strng'; did you mean 'string'?", typed("strng"));
}

TEST_CASE("a read may start and end in any page of any row group") {
  for (const std::string name : {"pages_v1.parquet", "pages_v2.parquet"}) {
    const auto file = detail::open_parquet_file(recorded / name);
    const std::array<detail::ColumnChoice, 2> chosen{{{"id"}, {"bag"}}};
    for (int64_t begin = 0; begin < 1500; begin += 7) {
      const int64_t end = std::min<int64_t>(begin + 1 + (begin % 200), 1500);
      detail::ColumnValues bags{.offsets = {0}};
      Ids ids;
      for (int64_t row = begin; row < end; ++row) {
        ids.push_back(row % 11 == 0 ? 0 : row);
        for (int64_t i = 0; i < row % 4; ++i) bags.ids.push_back(row + i);
        bags.offsets.push_back(std::ssize(bags.ids));
      }
      const auto columns = file->read(chosen, {begin, end, 1500});
      REQUIRE(columns[0].ids == ids);
      REQUIRE(columns[1].ids == bags.ids);
      REQUIRE(columns[1].offsets == bags.offsets);
    }
  }
}

TEST_CASE("small row groups are read together, and a large one in parts") {
  const std::array<detail::ColumnChoice, 3> chosen{{{"lhs"}, {"rel"}, {"rhs"}}};
  CHECK((detail::open_parquet_file(recorded / "edges.parquet")->runs(chosen) ==
         std::vector<Share>{{0, 10, 10}}));
  const auto file = detail::open_parquet_file(recorded / "one_group.parquet");
  const std::vector<Share> runs = file->runs(chosen);
  REQUIRE((runs == std::vector<Share>{{0, 233'334, 700'000},
                                      {233'334, 466'667, 700'000},
                                      {466'667, 700'000, 700'000}}));
  const auto last = file->read(chosen, runs.back());
  CHECK(last[0].ids.front() == 466);
  CHECK(last[2].ids.front() == 466'667 % 8);
  CHECK(last[0].ids.back() == 699);
}

TEST_CASE("a folder like Spark's gives its data files, with their partitions as columns") {
  for (const std::string path : {"spark", "spark/*", "spark/*/*.parquet", "spark/{*,*/*}"}) {
    const detail::ParquetReaders files = detail::open_parquet(recorded / path);
    REQUIRE(files.size() == 2);
    CHECK(read(*files[0], "rel").ids == Ids(4, detail::id_of_text("fav")));
    CHECK(read(*files[1], "rel").ids == Ids(2, detail::id_of_text("follow me")));
  }
  CHECK(detail::open_parquet(recorded / "spark/_temporary/*").size() == 1);

  const TemporaryFolder folder;
  const std::string bytes = detail::read_file(recorded / "edges.parquet", 1 << 20);
  folder.write("day=07/rel=9/rate=0.5/lost=__HIVE_DEFAULT_PARTITION__/000000_0", bytes);
  const auto file = detail::open_parquet(folder.path()).at(0);
  CHECK(read(*file, "day").ids == Ids(10, 7));
  CHECK(read(*file, "rel").ids.at(1) == 1);
  CHECK(read(*file, "rate", detail::ReadAs::numbers).numbers.at(9) == 0.5);
  CHECK(read(*file, "lost").nulls == Nulls(10, true));
}

TEST_CASE("missing and damaged files are errors") {
  const TemporaryFolder folder;
  CHECK_FAILS(DataError, "there is no Parquet file at", detail::open_parquet(folder / "absent"));
  CHECK_FAILS(DataError, "there is no Parquet file at", detail::open_parquet(folder.path()));
  CHECK_FAILS(DataError, "has no rows",
              detail::open_parquet(recorded / "spark/rel=fav/part-1.snappy.parquet"));
  CHECK_FAILS(DataError, "edges.csv is not a Parquet file",
              detail::open_parquet(folder.write("edges.csv", "lhs,rhs\n1,2\n")));
  std::string bytes = detail::read_file(recorded / "pages_v1.parquet", 1 << 20);
  CHECK_FAILS(DataError, "cut.parquet (",
              detail::open_parquet(folder.write("cut.parquet", bytes.substr(0, bytes.size() / 2))));
  bytes[100] ^= 1;
  CHECK_FAILS(DataError, "checksum",
              read(*detail::open_parquet_file(folder.write("flipped.parquet", bytes)), "id"));
}

TEST_CASE("no damaged byte does worse than throw") {
  const TemporaryFolder folder;
  const std::string good = detail::read_file(recorded / "features.parquet", 1 << 20);
  const std::array<detail::ColumnChoice, 3> chosen{
      {{"seen"}, {"paid"}, {"taste", detail::ReadAs::numbers}}};
  int refused = 0;
  for (size_t at = 0; at < good.size(); at += 3) {
    std::string bytes = good;
    bytes[at] ^= static_cast<char>(1 << (at % 8));
    try {
      const auto file = detail::open_parquet_file(folder.write("damaged.parquet", bytes));
      for (const Share run : file->runs(chosen)) {
        for (const detail::ColumnValues& values : file->read(chosen, run)) {
          REQUIRE(values.start(run.size()) == values.ids.size() + values.numbers.size());
        }
      }
    } catch (const DataError&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
}

TEST_CASE("a file that is not finished does not appear") {
  const TemporaryFolder folder;
  detail::create_parquet(folder / "dropped.parquet", {{"id"}})
      ->write(std::array{detail::ColumnValues{.ids = {1}}});
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_SUITE_END();

}  // namespace composer::test::parquet_reader_test
