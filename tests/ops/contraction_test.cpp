// einsum, distances, and the rest of the linear algebra that needs no factorisation.
#include <cmath>

#include "support/testing.h"

namespace wick::test {
namespace {

TEST(Einsum, AgreesWithThePlainOps) {
  Dice dice(1);
  const Tensor a = dice.tensor({2, 3, 4}, kLong), b = dice.tensor({4, 5}, kLong), c = dice.tensor({5, 5}, kLong);
  EXPECT_SAME(einsum("bij,jk->bik", {dice.scramble(a), b}), a.matmul(b));
  EXPECT_SAME(einsum("...j, jk", {a, b}), a.matmul(b));
  EXPECT_SAME(einsum("kl,bij,jk->lib", {c, a, b}), a.matmul(b).matmul(c).permute({2, 1, 0}));
  EXPECT_SAME(einsum("kl,bij,jk->bil", {c, a, b}, {0, 2, 0, 1}), a.matmul(b).matmul(c));
  EXPECT_SAME(einsum("bij,bkj->bik", {a, a}), a.bmm(a.mT()));
  EXPECT_SAME(einsum("aB", {b}), b.t());
  EXPECT_SAME(einsum("ii", {c}), c.trace());
  EXPECT_SAME(einsum("ij,jj->ij", {b, c}), b * c.diagonal());
  EXPECT_SAME(einsum("ij,ij->i", {b, b.narrow(1, 0, 1)}), b.sum(1) * b.select(1, 0));
  EXPECT_SAME(einsum("...i,->i", {a, tensor(2)}), a.sum({0, 1}) * 2);
  EXPECT_SAME(einsum("ij,jk", {ones({2, 0}), ones({0, 3})}), zeros({2, 3}));
  EXPECT_SAME(einsum("ij->i", {ones({2, 1}, kByte)}), ones({2}, kLong));
  EXPECT_SAME(tensordot(ones({3}, kByte), ones({1}, kByte), {0}, {0}), tensor(3, kByte));
  EXPECT_SAME(tensordot(a, a, {0, -1}, {0, 2}), a.bmm(a.mT()).sum(0));
  EXPECT_SAME(linalg_multi_dot({a[0][0], b, c, b.t()}), a[0][0].matmul(b).matmul(c).matmul(b.t()));
  EXPECT_SAME(bilinear(b.narrow(1, 0, 3), b.narrow(1, 1, 4), a, tensor({1, 2})),
              einsum("ni,oij,nj->no", {b.narrow(1, 0, 3), a, b.narrow(1, 1, 4)}) + tensor({1, 2}));
}

// Taken from left to right, the first product would have 2^40 elements.
TEST(Einsum, AvoidsHugeIntermediates) {
  const Tensor v = ones({1 << 20}, kDouble);
  EXPECT_SAME(einsum("i,j,i,j->", {v, v, v, v}), tensor(0x1p40, kDouble));
}

TEST(Einsum, ExplainsBadEquations) {
  const Tensor a = ones({2, 3});
  EXPECT_REFUSED(einsum("ij,jk", {a}), "einsum", "2 operands");
  EXPECT_REFUSED(einsum("ijk...", {a}), "'ijk...'", "[2, 3]");
  EXPECT_REFUSED(einsum("i2", {a}), "letters");
  EXPECT_REFUSED(einsum("i..j", {a}), "ellipsis");
  EXPECT_REFUSED(einsum("ij,jk", {a, a}), "'j'", "3 and 2");
  EXPECT_REFUSED(einsum("ii", {ones({1, 3})}), "same subscript");
  EXPECT_REFUSED(einsum("ij->k", {a}), "'k'");
  EXPECT_REFUSED(einsum("ij->ii", {a}), "repeats");
  EXPECT_REFUSED(einsum("ij,ij", {a, a}, {0, 2}), "path");
}

TEST(Products, HaveTheirValues) {
  const Tensor m = tensor({{1, 2}, {3, 4}});
  EXPECT_SAME(kron(m, tensor({1, 10})), tensor({{1, 10, 2, 20}, {3, 30, 4, 40}}));
  EXPECT_SAME(linalg_cross(tensor({1, 2, 3}), tensor({4, 5, 6})), tensor({-3, 6, -3}));
  EXPECT_SAME(addr(m, m[0], m[1], 2, 10), tensor({{32, 44}, {66, 88}}));
  EXPECT_SAME(addr(full({1}, NAN), ones({1}), ones({1}), 0), ones({1, 1}));
  EXPECT_SAME(linalg_vander(tensor({2, 3}), 3), tensor({{1, 2, 4}, {1, 3, 9}}));
  EXPECT_SAME(matrix_power(tensor({{1, 1}, {1, 0}}), 90)[0][1], tensor(2880067194370816120));
  EXPECT_SAME(linalg_matrix_norm(m.to(kFloat), 1), tensor(6.0));
  EXPECT_SAME(linalg_norm(m.to(kFloat), -INFINITY, {}, true), tensor({{3.0}}));
  EXPECT_CLOSE(renorm(tensor({{3.0, 4.0}, {0.3, 0.4}}), 2, 0, 1), tensor({{0.6, 0.8}, {0.3, 0.4}}), 1e-6, 0);
}

TEST(MatrixExp, TurnsAnglesIntoRotations) {
  for (const auto& [dtype, bound] : {std::pair(kFloat, 2e-5), std::pair(kDouble, 1e-13)}) {
    const Tensor angles = tensor({0.0, 1e-3, 1.9, 50.0, double{NAN}}, dtype).view({-1, 1, 1});
    const Tensor turn = tensor({{0, -1}, {1, 0}}, dtype);
    EXPECT_CLOSE(matrix_exp(angles * turn), angles.cos() * eye(2) + angles.sin() * turn, 0, bound);
  }
}

TEST(Covariance, CountsFrequencies) {
  const Tensor x = Dice(2).tensor({3, 4}, kDouble);
  EXPECT_CLOSE(cov(x).diagonal(), x.var(1), 1e-12, 0);
  EXPECT_CLOSE(cov(x, 1, tensor({2, 0, 1, 1})), cov(x.index_select(1, tensor({0, 0, 2, 3}))), 1e-12, 1e-12);
  EXPECT_CLOSE(corrcoef(stack({x[0], 1 - 3 * x[0]})), tensor({{1, -1}, {-1, 1}}, kDouble), 1e-12, 0);
  EXPECT_REFUSED(cov(x, 1, tensor({1, -1, 1, 1})), "negative");
}

TEST(Distances, AreNormsOfDifferences) {
  Dice dice(3);
  for (const double p : {0.0, 0.5, 1.0, 2.0, 3.0, double{INFINITY}}) {
    for (const auto& [n, m, depth] :
         {std::tuple(1, 1, 1), std::tuple(5, 35, 3), std::tuple(270, 3, 2), std::tuple(6, 9, 300)}) {
      for (const auto& [dtype, bound] : {std::pair(kFloat, 1e-5), std::pair(kDouble, 1e-13)}) {
        const Tensor x = dice.tensor({2, n, depth}, dtype), y = dice.tensor({m, depth}, dtype);
        EXPECT_CLOSE(cdist(dice.scramble(x), y, p), linalg_vector_norm(x.unsqueeze(2) - y, p, {-1}), bound, 0);
        EXPECT_TRUE(pdist(x[0], p).equal(cdist(x[0], x[0], p).masked_select(ones({n, n}, kBool).triu(1))));
      }
    }
  }
}

TEST(Distances, HoldAtTheExtremes) {
  const Tensor x = tensor({{3e30F, 4e30F}, {3e-30F, 4e-30F}, {0.0F, 0.0F}, {NAN, 1.0F}, {INFINITY, 1.0F}});
  EXPECT_CLOSE(cdist(zeros({1, 2}), x)[0], tensor({5e30F, 5e-30F, 0.0F, NAN, INFINITY}), 1e-6, 0);
  const Tensor far = 4096 + arange(40.0).unsqueeze(1) / 64;
  EXPECT_SAME(cdist(far, far)[0], arange(40.0) / 64);
  EXPECT_SAME(cdist(ones({2, 0}), ones({3, 0})), zeros({2, 3}));
  EXPECT_SAME(dist(tensor({1.0, 5.0}), tensor({4.0, 1.0})), tensor(5.0));
  EXPECT_REFUSED(cdist(x, x, -1), "order");
}

}  // namespace
}  // namespace wick::test
