#include <utility>

#include <ATen/DLConvertor.h>
#include <ATen/DeviceAccelerator.h>

#include <composer/base/error.h>
#include <composer/sparse/conversions.h>
#include <composer/sparse/dlpack.h>

#include <tests/sparse/values.h>

#include <tests/support/test.h>

namespace composer::test::dlpack_test {
namespace {

/// Integers as another framework would lend them.
struct Foreign {
  Foreign(Integers values, Integers sizes) : data(std::move(values)), shape(std::move(sizes)) {
    managed.version = {DLPACK_MAJOR_VERSION, 0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++static_cast<Foreign*>(self->manager_ctx)->releases;
    };
    managed.dl_tensor = {.data = data.data(),
                         .device = {kDLCPU, 0},
                         .ndim = static_cast<int>(shape.size()),
                         .dtype = {kDLInt, 64, 1},
                         .shape = shape.data()};
  }

  Integers data;
  Integers shape;
  DLManagedTensorVersioned managed{.dl_tensor = {.device = {kDLCPU, 0}}};
  int releases = 0;
};

TEST_CASE("a foreign tensor is shared, and released with its last view") {
  Foreign foreign({0, 1, 2, 3, 4, 5, 6}, {2, 3});
  Integers strides{1, 2};
  foreign.managed.dl_tensor.byte_offset = sizeof(int64_t);
  foreign.managed.dl_tensor.strides = strides.data();
  at::Tensor row = from_dlpack(&foreign.managed)[1];
  foreign.data[6] = 60;
  CHECK(integers(row) == Integers{2, 4, 60});
  CHECK(foreign.releases == 0);
  row.reset();
  CHECK(foreign.releases == 1);
}

TEST_CASE("bfloat16 is kept, or widened on request") {
  const at::Tensor source = at::rand({4}).to(at::kBFloat16);
  const at::Tensor kept = from_dlpack(at::toDLPack(source));
  CHECK(kept.const_data_ptr() == source.const_data_ptr());
  CHECK((kept.scalar_type() == at::kBFloat16));
  const at::Tensor wide = from_dlpack(at::toDLPack(source), {.widen_bfloat16 = true});
  CHECK((wide.scalar_type() == at::kFloat));
  CHECK(wide.equal(source.to(at::kFloat)));
}

TEST_CASE("pinning needs an accelerator") {
  const auto pin = [] { return from_dlpack(at::toDLPack(longs({1})), {.pin_memory = true}); };
  if (at::accelerator::deviceCount() > 0) {
    CHECK(pin().is_pinned());
  } else {
    CHECK_FAILS(Error, "there is none", pin());
  }
}

TEST_CASE("a tensor that cannot be used is refused, and released") {
  Foreign foreign({1, 2}, {2});
  Integers backwards{-1};
  const char* reason = "";
  SUBCASE("version") {
    foreign.managed.version.major = 99;
    reason = "of DLPack 99";
  }
  SUBCASE("type") {
    foreign.managed.dl_tensor.dtype.bits = 3;
    reason = "LibTorch cannot use";
  }
  SUBCASE("strides") {
    foreign.managed.dl_tensor.strides = backwards.data();
    reason = "make it contiguous";
  }
  CHECK_FAILS(Error, reason, from_dlpack(&foreign.managed));
  CHECK(foreign.releases == 1);
}

TEST_CASE("a sparse tensor shares its indices and values") {
  Foreign indices({0, 1, 2, 0, 2, 2}, {3, 2});
  Foreign values({7, 8, 9}, {3});
  SUBCASE("that fit") {
    const at::Tensor sparse = sparse_from_dlpack(&indices.managed, &values.managed, {4, 3});
    CHECK(sparse._indices().const_data_ptr() == indices.data.data());
    CHECK(sparse._values().const_data_ptr() == values.data.data());
    CHECK(integers(sparse.to_dense()) == Integers{0, 7, 0, 0, 0, 0, 8, 0, 9, 0, 0, 0});
    CHECK(integers(to_jagged(sparse).offsets()) == Integers{0, 1, 1, 3, 3});
  }
  SUBCASE("but not an entry outside its shape") {
    CHECK_FAILS(Error, "an entry at 2 in dimension 1",
                sparse_from_dlpack(&indices.managed, &values.managed, {4, 2}));
  }
  SUBCASE("nor indices of another rank") {
    CHECK_FAILS(Error, "needs integer indices [n, 1]",
                sparse_from_dlpack(&indices.managed, &values.managed, {4}));
  }
  CHECK(indices.releases == 1);
  CHECK(values.releases == 1);
}

}  // namespace
}  // namespace composer::test::dlpack_test
