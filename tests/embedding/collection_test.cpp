#include <ATen/ATen.h>

#include <composer/embedding/collection.h>
#include <composer/embedding/learning_rate.h>
#include <composer/hparams/load.h>

#include <tests/support/test.h>

namespace composer::test::collection_test {
namespace {

at::Tensor longs(const std::vector<int64_t>& values) { return at::tensor(values); }

TableHparams table_named(std::string name, UnknownIds unknown_ids = UnknownIds::error) {
  return {.name = std::move(name),
          .num_embeddings = 10,
          .embedding_dim = 1,
          .optimizer = {.sgd = TableSgd{.lr = 1}},
          .unknown_ids = unknown_ids};
}

/// Row i holds i.
void number_rows(EmbeddingBagCollection& tables, std::string_view name) {
  tables.table(name).weight().copy_(at::arange(10).unsqueeze(1));
}

TEST_CASE("a collection pools each table's own feature, and steps outside a Trainer") {
  EmbeddingBagCollection tables({{table_named("a"), table_named("b")}});
  number_rows(tables, "a");
  number_rows(tables, "b");
  const KeyedJaggedTensor features({"b", "other", "a"}, longs({3, 3, 99, 1, 2}),
                                   longs({2, 0, 1, 0, 1, 1}));
  const KeyedTensor pooled = tables.forward(features);
  CHECK(pooled.keys() == std::vector<std::string>{"a", "b"});
  CHECK(pooled.values().flatten().equal(at::tensor({1.F, 6.F, 2.F, 0.F})));

  pooled["b"].sum().backward();
  tables.step(0);
  CHECK(tables.forward(features).values().flatten().equal(at::tensor({1.F, 2.F, 2.F, 0.F})));
  CHECK_FAILS(DataError, "the table 'a' has no feature of its name; the batch has: b",
              tables.forward({{"b"}, longs({1}), longs({1})}));
}

/// One sample, whose feature `a` has these ids.
KeyedJaggedTensor one_bag(const at::Tensor& ids, const at::Tensor& weights = {}) {
  return {{"a"}, ids, longs({ids.numel()}), weights};
}

TEST_CASE("all lookups before a step make one update, though their ids share a buffer") {
  TableHparams table = table_named("a");
  table.optimizer = {.adagrad = TableAdagrad{.lr = 1}};
  EmbeddingBagCollection tables({{table}});
  number_rows(tables, "a");
  const at::Tensor ids = longs({3, 5});
  const at::Tensor first = tables.forward(one_bag(ids)).values();
  ids.copy_(longs({3, 7}));
  const at::Tensor second = tables.forward(one_bag(ids)).values();
  ids.fill_(9);
  tables.forward(one_bag(ids));
  (first - (3 * second)).sum().backward();
  tables.step(0);
  // Adagrad's first step is the sign of the gradient.
  const EmbeddingTable& result = tables.table("a");
  CHECK(result.weight().flatten().to(at::kLong).equal(longs({0, 1, 2, 4, 4, 4, 6, 8, 8, 9})));
  CHECK(
      result.second_moment().flatten().to(at::kLong).equal(longs({0, 0, 0, 4, 0, 1, 0, 9, 0, 0})));
}

TEST_CASE("pooled rows may be changed in place, and are not kept until the step") {
  EmbeddingBagCollection tables({{table_named("a")}});
  number_rows(tables, "a");
  at::Tensor pooled = tables.forward(one_bag(longs({6}))).values();
  pooled.mul_(2).sum().backward();
  const c10::weak_intrusive_ptr<c10::StorageImpl> memory = pooled.storage().getWeakStorageImpl();
  pooled.reset();
  CHECK(memory.expired());
  tables.step(0);
  CHECK(tables.table("a").weight()[6].item<float>() == 4);
}

TEST_CASE("each lookup's gradient can be changed on its own") {
  EmbeddingBagCollection tables({{table_named("a")}});
  number_rows(tables, "a");
  const auto pooled = [&](const std::vector<int64_t>& ids, const std::vector<int64_t>& lengths) {
    return tables.forward({{"a"}, longs(ids), longs(lengths)}).values().view(-1);
  };
  // Autograd hands both the same memory.
  (pooled({3}, {1, 0}) + pooled({5, 7}, {1, 1})).dot(at::tensor({4.F, 8.F})).backward();
  for (const at::Tensor& gradient : tables.gradients()) gradient.div_(4);
  tables.step(0);
  CHECK(tables.table("a").weight().flatten().equal(
      longs({0, 1, 2, 2, 4, 4, 6, 5, 8, 9}).to(at::kFloat)));
}

TEST_CASE("weights that would be ignored are refused") {
  TableHparams table = table_named("a");
  table.pooling = Pooling::mean;
  EmbeddingBagCollection tables({{table}});
  number_rows(tables, "a");
  const auto pooled = [&](const at::Tensor& weights) {
    return tables.forward(one_bag(longs({2, 6}), weights)).values().item<float>();
  };
  CHECK(pooled(at::ones({2})) == 4);
  CHECK_FAILS(Error, "need the pooling sum", pooled(at::tensor({1.F, 2.F})));
  CHECK_FAILS(Error, "get no gradient", pooled(at::ones({2}).requires_grad_()));
}

TEST_CASE("an id without a row is an error, unless the table says what to do") {
  const KeyedJaggedTensor features({"a"}, longs({2, 13, -1, 4}), longs({2, 1, 0, 1}),
                                   at::tensor({1.F, 10.F, 100.F, 1000.F}));
  const auto pooled = [&](UnknownIds rule) {
    EmbeddingBagCollection tables({{table_named("a", rule)}});
    number_rows(tables, "a");
    return tables.forward(features).values().flatten();
  };
  CHECK_FAILS(DataError, "'a' has the id -1, but its table has only the rows 0 to 9",
              pooled(UnknownIds::error));
  CHECK(pooled(UnknownIds::modulo).equal(at::tensor({32.F, 900.F, 0.F, 4000.F})));
  CHECK(pooled(UnknownIds::drop).equal(at::tensor({2.F, 0.F, 0.F, 4000.F})));
}

TEST_CASE("the schedules follow their formulas") {
  const RampToConstant ramp{.learning_rate = 0.8, .num_ramp_steps = 4};
  CHECK(ramp.at(0) == 0);
  CHECK(ramp.at(1) == 0.2);
  CHECK(ramp.at(9) == 0.8);
  const RampToCosine cosine{ramp, 0.2, 10};
  CHECK(cosine.at(2) == 0.4);
  CHECK(cosine.at(4) == 0.8);
  // A third of the way: cos(60°) is a half.
  CHECK(cosine.at(6) == doctest::Approx(0.2 + (0.6 * 0.75)));
  CHECK(cosine.at(11) == 0.2);
  const PiecewiseConstant steps{{2, 5}, {3, 2, 1}};
  CHECK(std::vector{steps.at(1), steps.at(2), steps.at(4), steps.at(5)} ==
        std::vector<double>{3, 2, 2, 1});
}

TEST_CASE("tables are spelled as the-algorithm-ml spells them") {
  const auto with = [](std::string_view optimizer, std::string_view logged = "user") {
    const std::string text = fmt::format(R"(
tables:
  - name: user
    num_embeddings: 424_241
    embedding_dim: 4
    data_type: fp16
    pretrained: null
    optimizer: {}
tables_to_log: [{}])",
                                         optimizer, logged);
    return load<EmbeddingsHparams>({}, {.text = text}).hparams;
  };
  const TableHparams table = with("{sgd: {lr: 0.5}, learning_rate: {constant: 0.01}}").tables[0];
  CHECK(table.num_embeddings == 424241);
  CHECK(table.data_type == TableType::fp16);
  CHECK(table.optimizer.lr(0) == 0.01);
  CHECK(with("{adam: {lr: 1}}").tables[0].optimizer.rule().eps == 1e-7);

  CHECK_FAILS(ConfigError, "give exactly one of sgd", with("{sgd: {lr: 1}, adam: {lr: 1}}"));
  CHECK_FAILS(ConfigError, "or the rule's lr", with("{adagrad: {eps: 1}}"));
  CHECK_FAILS(ConfigError, "keeps no state", with("{sgd: {lr: 1, momentum: 0.9}}"));
  CHECK_FAILS(ConfigError, "there is no table 'users'", with("{sgd: {lr: 1}}", "users"));
  CHECK_FAILS(ConfigError, "has 'a' twice",
              EmbeddingBagCollection({{table_named("a"), table_named("a")}}));
}

}  // namespace
}  // namespace composer::test::collection_test
