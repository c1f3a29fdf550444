// The ops that stand on LAPACK: each result must satisfy the identity that defines it.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

#include "support/testing.h"

namespace wick::test {
namespace {

class Factorization : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_lapack()) GTEST_SKIP() << "built without LAPACK";
  }

  // Calls check(a) for batches of matrices of each dtype and of these sizes, with any strides.
  void for_matrices(std::initializer_list<std::pair<int64_t, int64_t>> shapes,
                    const std::function<void(const Tensor&)>& check) {
    for (const ScalarType dtype : {kFloat, kDouble, kComplexFloat, kComplexDouble}) {
      for (const auto& [m, n] : shapes) {
        SCOPED_TRACE(str(dtype, ' ', m, 'x', n));
        tolerance_ = toRealValueType(dtype) == kFloat ? 2e-4 : 1e-12;
        // The diagonal keeps them well conditioned.
        check(dice_.scramble(dice_.tensor({2, m, n}, dtype, -1, 1) / std::sqrt(m + n + 1) +
                             2 * eye(m, n, dtype).flip(0)));
      }
    }
  }
  void for_squares(const std::function<void(const Tensor&)>& check) {
    for_matrices({{0, 0}, {1, 1}, {2, 2}, {3, 3}, {4, 4}, {16, 16}, {37, 37}}, check);
  }
  void for_rectangles(const std::function<void(const Tensor&)>& check) {
    for_matrices({{0, 3}, {3, 0}, {1, 4}, {4, 4}, {7, 3}, {30, 41}}, check);
  }

  Tensor targets_for(const Tensor& a) { return dice_.tensor({3, 1, a.size(-2), 2}, a.scalar_type(), -1, 1); }

  testing::AssertionResult near(const Tensor& got, const Tensor& want) const {
    return close(got, want.to(got.scalar_type()).expand_as(got), tolerance_, tolerance_);
  }

  Dice dice_{1};
  double tolerance_ = 0;
};

Tensor adjoint_of(const Tensor& a) { return a.conj().mT(); }

TEST_F(Factorization, LuAndQr) {
  for_rectangles([&](const Tensor& a) {
    const auto [p, l, u] = linalg_lu(a);
    EXPECT_TRUE(near(p.matmul(l).matmul(u), a));
    for (const char* mode : {"reduced", "complete"}) {
      const auto [q, r] = linalg_qr(a, mode);
      EXPECT_TRUE(near(q.matmul(r), a));
      EXPECT_TRUE(near(adjoint_of(q).matmul(q), eye(q.size(-1))));
    }
    const auto [reflectors, tau] = geqrf(a);
    EXPECT_TRUE(near(ormqr(reflectors, tau, a, true, true), reflectors.triu()));
  });
}

TEST_F(Factorization, SolvesSquareSystems) {
  for_squares([&](const Tensor& a) {
    const Tensor b = targets_for(a);
    EXPECT_TRUE(near(a.matmul(linalg_solve(a, b)), b));
    EXPECT_TRUE(near(a[0].matmul(linalg_solve(a[0], b)), b));
    EXPECT_TRUE(near(linalg_solve(a, b.mT(), false).matmul(a), b.mT()));
    EXPECT_TRUE(near(linalg_inv(a).matmul(a), eye(a.size(-1))));
    EXPECT_TRUE(near(linalg_matrix_power(a, -3).matmul(linalg_matrix_power(a, 4)), a));
    const auto [lu, pivots] = linalg_lu_factor(a);
    EXPECT_TRUE(near(adjoint_of(a).matmul(linalg_lu_solve(lu, pivots, b, true, true)), b));
    EXPECT_TRUE(near(linalg_lu_solve(lu, pivots, b.mT(), false, true).matmul(adjoint_of(a)), b.mT()));
    EXPECT_TRUE(near(lu.triu().matmul(linalg_solve_triangular(lu, b, true)), b));
  });
}

TEST_F(Factorization, HermitianMatrices) {
  for_squares([&](const Tensor& root) {
    const Tensor a = root.matmul(adjoint_of(root)), b = targets_for(a);
    for (const bool upper : {false, true}) {
      const Tensor factor = linalg_cholesky(a, upper);
      EXPECT_TRUE(near(a.matmul(cholesky_solve(b, factor, upper)), b));
      EXPECT_TRUE(near(cholesky_inverse(factor, upper), linalg_inv(a)));
    }
    const Tensor indefinite = root + adjoint_of(root);
    const auto [factors, pivots] = linalg_ldl_factor(indefinite, true);
    EXPECT_TRUE(near(indefinite.matmul(linalg_ldl_solve(factors, pivots, b, true)), b));
    const auto [values, vectors] = linalg_eigh(a.triu(), "U");
    EXPECT_TRUE(near(a.matmul(vectors), vectors * values.unsqueeze(-2)));
    EXPECT_TRUE(near(linalg_eigvalsh(a), values));
    EXPECT_TRUE(near(linalg_matrix_power(linalg_matrix_sqrth(a), 2), a));
  });
}

TEST_F(Factorization, EigenvaluesAndDeterminants) {
  for_squares([&](const Tensor& a) {
    const auto [values, vectors] = linalg_eig(a);
    EXPECT_TRUE(near(a.to(vectors.scalar_type()).matmul(vectors), vectors * values.unsqueeze(-2)));
    const auto [sign, logarithm] = linalg_slogdet(a);
    EXPECT_TRUE(near(linalg_eigvals(a).prod(-1) / linalg_det(a), ones({})));
    EXPECT_TRUE(near(sign * logarithm.exp() / linalg_det(a), ones({})));
  });
  EXPECT_CLOSE(det(diag(tensor({1e30, 1e30, 1e-30, -1e-30}))), tensor(-1.0), 1e-6, 0);
  EXPECT_CLOSE(det(diag(tensor({1e300, 1e300, 1e-300, 1e-300}, kDouble))), tensor(1, kDouble), 1e-15, 0);
  EXPECT_SAME(logdet(tensor({{{0.0, 1.0}, {1.0, 0.0}}, {{1.0, 1.0}, {1.0, 1.0}}})), tensor({NAN, -INFINITY}));
}

TEST_F(Factorization, SingularValuesAndLeastSquares) {
  for_rectangles([&](const Tensor& a) {
    const auto [u, values, vh] = linalg_svd(a, false);
    EXPECT_TRUE(near((u * values.unsqueeze(-2)).matmul(vh), a));
    EXPECT_TRUE(near(linalg_matrix_norm(a, "nuc"), values.sum(-1)));
    const Tensor full = std::get<0>(linalg_svd(a)), b = targets_for(a)[0];
    EXPECT_TRUE(near(full.matmul(adjoint_of(full)), eye(a.size(-2))));
    for (const char* driver : {"gels", "gelsy", "gelsd", "gelss"}) {
      EXPECT_TRUE(near(std::get<0>(linalg_lstsq(a, b, {}, driver)), linalg_pinv(a).matmul(b))) << driver;
    }
    if (a.size(-2) < a.size(-1)) return;
    const auto [rotation, stretch] = linalg_polar(a);
    EXPECT_TRUE(near(rotation.matmul(stretch), a));
  });
  EXPECT_SAME(linalg_matrix_rank(outer(arange(4.0), arange(5.0))), tensor(1));
  EXPECT_SAME(linalg_cond(diag(tensor({8.0, 2.0}))), tensor(4.0));
  EXPECT_SAME(linalg_cond(ones({2, 2}), "fro"), tensor(INFINITY));
}

// A batch runs across the lanes of a vector, whereas a lone matrix of 13 rows or more goes to LAPACK.
TEST_F(Factorization, BatchesFollowLapacksConventions) {
  for (const ScalarType dtype : {kDouble, kComplexDouble}) {
    tolerance_ = 1e-10;
    const Tensor a = dice_.tensor({3, 7, 14, 14}, dtype, -1, 1), b = dice_.tensor({3, 7, 14, 3}, dtype, -1, 1);
    const auto results_of = [](const Tensor& m, const Tensor& x) {
      const auto [lu, pivots] = linalg_lu_factor(m);
      const auto [reflectors, tau] = geqrf(m);
      const Tensor factor = linalg_cholesky(m.matmul(adjoint_of(m)) + eye(14), true);
      return std::vector<Tensor>{lu,
                                 pivots,
                                 reflectors,
                                 tau,
                                 factor,
                                 cholesky_inverse(factor, true),
                                 linalg_solve(m, x),
                                 linalg_householder_product(reflectors, tau),
                                 ormqr(reflectors, tau, x.mT(), false),
                                 linalg_solve_triangular(factor, x.mT(), true, false),
                                 std::get<1>(linalg_qr(x))};
    };
    const auto batched = results_of(dice_.scramble(a), dice_.scramble(b)), alone = results_of(a[2][5], b[2][5]);
    for (size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(near(batched[i][2][5], alone[i])) << dtype << i;
  }
}

TEST_F(Factorization, BatchedSpectraHoldAtAnyRankAndScale) {
  for (const ScalarType dtype : {kFloat, kDouble, kComplexFloat, kComplexDouble}) {
    for (const auto& [m, n] : {std::pair<int64_t, int64_t>(1, 1), {3, 3}, {2, 5}, {8, 8}, {20, 6}, {16, 21}}) {
      SCOPED_TRACE(str(dtype, ' ', m, 'x', n));
      const bool is_single = toRealValueType(dtype) == kFloat;
      tolerance_ = is_single ? 3e-5 : 1e-13;
      const Tensor a = dice_.tensor({19, m, n}, dtype, -1, 1);
      a[0].zero_(), a[1].fill_(1), a[2].copy_(eye(m, n)), a[3].select(1, 0).zero_();
      a[4].mul_(logspace(0, -30, n)), a[5].copy_(outer(a[6].select(1, 0), a[7][0]));
      const Tensor hermitian = adjoint_of(a).matmul(a) / m - eye(n) / 4;
      for (const double scale : {1.0, is_single ? 1e30 : 1e300, is_single ? 1e-30 : 1e-300}) {
        const auto [u, values, vh] = linalg_svd(a * scale);
        const int64_t k = values.size(-1);
        EXPECT_TRUE(near((u.narrow(2, 0, k) * (values / scale).unsqueeze(1)).matmul(vh.narrow(1, 0, k)), a));
        EXPECT_TRUE(near(adjoint_of(u).matmul(u), eye(m)) && near(adjoint_of(vh).matmul(vh), eye(n)));
        EXPECT_TRUE((values.diff() <= 0).all().item<bool>());
        EXPECT_SAME(std::get<1>(linalg_svd(a.slice(0, 5) * scale)), values.slice(0, 5));
        EXPECT_TRUE(near(linalg_svdvals(a * scale) / scale, values / scale));
        const auto [roots, vectors] = linalg_eigh(hermitian.triu() * scale, "U");
        EXPECT_TRUE(near((vectors * (roots / scale).unsqueeze(1)).matmul(adjoint_of(vectors)), hermitian));
        EXPECT_TRUE(near(adjoint_of(vectors).matmul(vectors), eye(n)));
        EXPECT_TRUE((roots.diff() >= 0).all().item<bool>());
      }
      a[18].fill_(NAN);
      EXPECT_THROW(linalg_svdvals(a), LinAlgError);
      EXPECT_THROW(linalg_eigvalsh(hermitian + INFINITY), LinAlgError);
    }
  }
}

// These sizes take several panels and blocks, the last of them narrow.
TEST_F(Factorization, LargeMatricesHoldAndIgnoreTheThreadCount) {
  for (const ScalarType dtype : {kDouble, kComplexFloat}) {
    tolerance_ = dtype == kDouble ? 1e-12 : 2e-4;
    const Tensor whole = dice_.tensor({325, 325}, dtype, -1, 1) / 18 + 2 * eye(325, dtype).flip(0);
    const Tensor hermitian = whole.mm(adjoint_of(whole)), b = whole.narrow(1, 0, 50);
    const auto results = [&](bool checks) {
      std::vector<Tensor> found;
      const auto expect = [&](const Tensor& got, const Tensor& want) {
        found.push_back(got);
        EXPECT_TRUE(!checks || near(got, want)) << dtype << " result " << found.size();
      };
      for (const Tensor& a : {whole.narrow(0, 0, 201), whole.narrow(1, 0, 201)}) {
        const auto [p, l, u] = linalg_lu(a);
        const auto [q, r] = linalg_qr(a, "complete");
        const auto [reflectors, tau] = geqrf(a);
        expect(p.mm(l.mm(u)), a), expect(q.mm(r), a);
        expect(ormqr(reflectors, tau, adjoint_of(a), false), adjoint_of(r));
      }
      expect(linalg_inv(whole).mm(b), eye(325, 50));
      expect(std::get<0>(linalg_lstsq(whole.narrow(1, 0, 99), b)), eye(99, 50));
      const auto [factors, pivots] = linalg_ldl_factor(hermitian, true);
      for (const bool upper : {false, true}) {
        const Tensor factor = linalg_cholesky(hermitian, upper);
        expect(cholesky_inverse(factor, upper).mm(hermitian.mm(b)), b);
        expect(cholesky_solve(b, factor, upper), linalg_ldl_solve(factors, pivots, b, true));
      }
      for (const Tensor& triangle : {hermitian.tril(), hermitian.mT().tril().mT()}) {
        const bool upper = triangle[1][0].item().equal(0);
        expect(linalg_solve_triangular(triangle, b.mT(), upper, false).mm(triangle), b.mT());
      }
      expect(linalg_solve(whole, b.mT(), false).mm(whole), b.mT());
      if (dtype != kDouble) return found;
      const auto [roots, vectors] = linalg_eigh(hermitian);
      const auto [u, values, vh] = linalg_svd(whole);
      expect((vectors * roots).mm(vectors.t()), hermitian), expect((u * values).mm(vh), whole);
      return found;
    };
    const ThreadCount one(1);
    const std::vector<Tensor> alone = results(true);
    const ThreadCount many(3);
    const std::vector<Tensor> shared = results(false);
    for (size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(shared[i].equal(alone[i])) << dtype << " result " << i + 1;
  }
  const Tensor broken = eye(400);
  broken[250][250].zero_(), broken[390][390].zero_();
  EXPECT_SAME(std::get<1>(linalg_cholesky_ex(broken)), tensor(251, kInt));
  EXPECT_SAME(std::get<2>(linalg_lu_factor_ex(broken)), tensor(251, kInt));
  EXPECT_SAME(std::get<2>(linalg_lstsq(broken.slice(0, 230, 270).slice(1, 230, 270), ones({40}))), tensor(39));
}

TEST_F(Factorization, RealSpectraHoldAtAnyRankAndScale) {
  for (const ScalarType dtype : {kFloat, kDouble}) {
    tolerance_ = dtype == kFloat ? 1e-4 : 2e-13;
    for (const auto& [m, n] : {std::pair<int64_t, int64_t>(5, 5), {67, 67}, {41, 27}, {26, 70}}) {
      const Tensor dense = dice_.tensor({m, n}, dtype, -1, 1);
      const Tensor a =
          stack({dense, dense * 0, ones_like(dense) / n, dense.tril(), dense * logspace(0, -30, n, 10, dtype),
                 eye(m, n, dtype).roll(1, 0), outer(dense.select(1, 0), dense[0])});
      for (const double scale : {1.0, dtype == kFloat ? 1e30 : 1e300, dtype == kFloat ? 1e-30 : 1e-300}) {
        SCOPED_TRACE(str(dtype, ' ', m, 'x', n, " times ", scale));
        const auto [u, values, vh] = linalg_svd(a * scale);
        const int64_t k = values.size(-1);
        EXPECT_TRUE(near((u.narrow(2, 0, k) * (values / scale).unsqueeze(1)).matmul(vh.narrow(1, 0, k)), a));
        EXPECT_TRUE(near(u.mT().matmul(u), eye(m)) && near(vh.mT().matmul(vh), eye(n)));
        EXPECT_TRUE(near(linalg_svdvals(a * scale) / scale, values / scale));
        if (m != n) continue;
        const auto [roots, basis] = linalg_eigh(a * scale);
        EXPECT_TRUE(near((basis * (roots / scale).unsqueeze(1)).matmul(basis.mT()), a.tril() + a.tril(-1).mT()));
        const auto [eigenvalues, vectors] = linalg_eig(a * scale);
        const Tensor unscaled = view_as_complex(view_as_real(eigenvalues) / scale).unsqueeze(1);
        EXPECT_TRUE(near(a.to(vectors.scalar_type()).matmul(vectors), vectors * unscaled));
        EXPECT_TRUE(near(linalg_vector_norm(vectors, 2, {1}), ones({})));
        EXPECT_SAME(linalg_eigvals(a * scale), eigenvalues);
      }
    }
  }
  const Tensor graded = logspace(0, -30, 20);
  EXPECT_SAME(linalg_svdvals(graded.diag().expand({8, 20, 20}))[7], graded);
  EXPECT_SAME(real(linalg_eigvals(eye(20) + ones({19}).diag(-1))), ones({20}));
}

TEST_F(Factorization, ReportsBreakdowns) {
  const Tensor singular = stack({eye(2), ones({2, 2})}), b = ones({2, 1});
  EXPECT_THROW(linalg_inv(singular), LinAlgError);
  EXPECT_REFUSED(linalg_solve(singular, b), "linalg_solve", "position 1", "singular");
  EXPECT_REFUSED(linalg_cholesky(singular), "positive definite", "order 2");
  EXPECT_SAME(std::get<1>(linalg_inv_ex(singular)), tensor({0, 2}, kInt));
  EXPECT_REFUSED(linalg_inv(ones({2, 3})), "square", "[2, 3]");
  EXPECT_REFUSED(linalg_qr(ones({2, 2}, kLong)), "Long");
  EXPECT_REFUSED(linalg_solve(eye(3), b), "[3, 3]", "[2, 1]");
  EXPECT_REFUSED(linalg_lu_solve(eye(2), tensor({1, 3}, kInt), b), "pivot 3");
  EXPECT_REFUSED(linalg_ldl_solve(eye(2), tensor({1, -2}, kInt), b), "pair");
}

TEST_F(Factorization, SurvivesInputThatIsNotFinite) {
  for (const double bad : {NAN, INFINITY}) {
    for_matrices({{3, 3}, {40, 40}}, [&](const Tensor& good) {
      const Tensor a = good.clone();
      a.select(-1, 0).fill_(bad);
      EXPECT_THROW(linalg_svd(a), LinAlgError);
      EXPECT_THROW(linalg_eig(a), LinAlgError);
      EXPECT_THROW(linalg_eigh(a), LinAlgError);
      EXPECT_THROW(linalg_lstsq(a, good), LinAlgError);
      EXPECT_THROW(linalg_cholesky(a), LinAlgError);
      for (const Tensor& result :
           {std::get<1>(linalg_qr(a)), std::get<2>(linalg_lu(a)), linalg_det(a), std::get<0>(linalg_ldl_factor_ex(a)),
            std::get<0>(linalg_lstsq(good, a, {}, "gelsy"))}) {
        EXPECT_FALSE(result.isfinite().all().item<bool>());
      }
    });
  }
}

TEST_F(Factorization, GivesOneAnswerOnAnyThreadsAndAfterFork) {
  const Tensor a = dice_.tensor({16, 48, 48});
  const ThreadCount one(1);
  const Tensor want = linalg_inv(a);
  const ThreadCount many(4);
  EXPECT_SAME(linalg_inv(a), want);
  const pid_t child = fork();
  if (child == 0) _exit(linalg_inv(a).equal(want) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace wick::test
