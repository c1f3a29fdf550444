// The gradients of factorisations, solutions and spectra.
//
// A gradient G of X is the matrix for which dL = Re tr(G^H dX). As in PyTorch, that of a Hermitian input is Hermitian,
// although the op reads only one triangle.
#include "ops/linalg.h"

#include "autograd/rule.h"
#include "ops/boundary.h"

namespace wick::autodiff {
namespace {

using ops::linalg::diagonals_of;
using ops::linalg::Factors;

Tensor or_zeros(const Tensor& grad, const Tensor& like) { return grad.defined() ? grad : zeros_like(like); }
Tensor identity_for(const Tensor& a, ScalarType dtype) { return eye(a.size(-1), a.options().dtype(dtype)); }
Tensor triangle(const Tensor& a, bool upper, int64_t gap = 0) { return upper ? a.triu(gap) : a.tril(-gap); }
Tensor hermitian_part(const Tensor& a) { return (a + a.mH()) * 0.5; }
// The Hermitian matrix with this lower triangle.
Tensor mirrored(const Tensor& a) { return hermitian_part(a.tril() + a.tril(-1)); }
Tensor as_row(const Tensor& vectors) { return vectors.unsqueeze(-2); }
Tensor as_column(const Tensor& vectors) { return vectors.unsqueeze(-1); }
Tensor for_each_matrix(const Tensor& numbers) { return as_column(as_column(numbers)); }
// Unlike linalg_solve, it lets a singular matrix give infinities.
Tensor solved(const Tensor& a, const Tensor& b, bool left = true) { return std::get<0>(linalg_solve_ex(a, b, left)); }

Factors factors_of(const Tensor& a) {
  ops::linalg::check_square(a);
  const auto [lu, pivots, status] = linalg_lu_factor_ex(a);
  return {lu, pivots};
}

// A matrix with the factors that the forward pass found, if any. A higher derivative needs the matrix itself.
struct Factored {
  Saved matrix;
  Factors factors;

  bool uses_factors() const { return factors.lu.defined() && !GradMode::is_enabled(); }
  Tensor inverse_adjoint() const {
    return (uses_factors() ? factors.inverse() : std::get<0>(linalg_inv_ex(*matrix))).mH();
  }
  Tensor solve_adjoint(const Tensor& b, bool left) const {
    return uses_factors() ? linalg_lu_solve(factors.lu, factors.pivots, b, left, true) : solved(matrix->mH(), b, left);
  }
};

// b times the inverse of the adjoint of an upper triangle.
Tensor over_adjoint(const Tensor& b, const Tensor& upper) {
  return linalg_solve_triangular(upper.mH(), b, false, false);
}

// For AX = B or XA = B, the gradient of A from that of B.
Tensor coefficient_gradient(const Tensor& grad_b, const Tensor& x, bool left) {
  const Tensor other = -x.mH();
  if (x.size(left ? -1 : -2) == 1) return grad_b * other;
  return left ? grad_b.matmul(other) : other.matmul(grad_b);
}

// The gradient of a Cholesky factor, from that of the matrix that it stands for.
Tensor factor_gradient(const Tensor& factor, const Tensor& grad, bool upper) {
  const Tensor both = grad + grad.mH(), half = triangle(factor, upper);
  return triangle(upper ? half.matmul(both) : both.matmul(half), upper);
}

// Element (i, j) is m[i][j] / (values[j] - values[i]), and the diagonal is zero.
Tensor over_gaps(const Tensor& m, const Tensor& values) {
  const Tensor diagonal = identity_for(m, kBool);
  return m.masked_fill(diagonal, 0) / (as_row(values) - as_column(values)).masked_fill(diagonal, 1);
}

// Turning a vector in the complex plane changes the loss by the imaginary part of its element on this diagonal.
void check_ignores_phase(const Tensor& projected) {
  if (!projected.is_complex() || projected.numel() == 0) return;
  const Tensor m = projected.detach(), allowed = (m.abs().amax({-2, -1}) + 1) * 1e-2;
  WICK_CHECK(!(imag(diagonals_of(m)).abs() > as_column(allowed)).any().item<bool>(),
             "the loss depends on the phases of complex eigenvectors or singular vectors, which are arbitrary");
}

// The X for which HX + XH is the Hermitian part of c. Unlike the gradient of eigenvectors, it allows equal eigenvalues.
Tensor sylvester(const Tensor& h, const Tensor& c) {
  const auto [values, v] = linalg_eigh(h);
  return v.matmul(v.mH().matmul(hermitian_part(c)).matmul(v) / (as_row(values) + as_column(values))).matmul(v.mH());
}

// It holds as long as the rank does.
Tensor pinv_gradient(const Tensor& a, const Tensor& p, const Tensor& grad) {
  // Transposed if need be, so that every square intermediate is of the smaller size.
  if (a.size(-2) < a.size(-1)) return pinv_gradient(a.mH(), p.mH(), grad.mH()).mH();
  const Tensor ph = p.mH(), turned = grad.matmul(ph);
  const Tensor rows = grad.mH().matmul(p.matmul(ph)), columns = ph.matmul(turned.mH());
  return rows - a.matmul(p.matmul(rows)) + columns - columns.matmul(p.matmul(a)) - ph.matmul(turned);
}

// The product of the reflectors is I - VW.
std::pair<Tensor, Tensor> block_reflector(const Tensor& reflectors, const Tensor& tau) {
  const int64_t rows = reflectors.size(-2), count = tau.size(-1);
  const Tensor v = reflectors.narrow(-1, 0, count).tril(-1) + eye(rows, count, reflectors.options());
  const Tensor scaled = as_column(tau) * v.mH();
  return {v, linalg_solve_triangular(scaled.matmul(v), scaled, true, true, true)};
}

}  // namespace

// Factorisations.

// The rows or columns beyond the square part are solutions of a triangular system.
WICK_RULE(linalg_lu_factor_ex) {
  return [lu = op.save(std::get<0>(result)), pivots = op.save(std::get<1>(result))](const Tensor& grad) {
    const auto [p, l, u] = lu_unpack(*lu, *pivots);
    const int64_t k = l.size(-1);
    const Tensor l1 = l.slice(-2, 0, k), u1 = u.slice(-1, 0, k), square = grad.slice(-2, 0, k).slice(-1, 0, k);
    const Tensor below = grad.slice(-2, k).slice(-1, 0, k), beside = grad.slice(-2, 0, k).slice(-1, k);
    const Tensor core = (l1.mH().matmul(square) - beside.matmul(u.slice(-1, k).mH())).tril(-1) +
                        (square.matmul(u1.mH()) - l.slice(-2, k).mH().matmul(below)).triu();
    const Tensor top = linalg_solve_triangular(l1.mH(), cat({over_adjoint(core, u1), beside}, -1), true, true, true);
    return p.matmul(below.size(-2) == 0 ? top : cat({top, over_adjoint(below, u1)}, -2));
  };
}

WICK_WHEN_RECORDED(linalg_det) {
  Recorder op("LinalgDetBackward0", {A});
  const Factors factors = factors_of(A);
  Tensor result = factors.det();
  if (!op.set_results(result)) return result;
  op.record([a = Factored{op.save(A), factors}, det = op.save(result)](const Tensor& grad) {
    if (!(*det == 0).any().item<bool>()) return for_each_matrix(grad * det->conj()) * a.inverse_adjoint();
    // A singular matrix has cofactors too: each singular value gives way to the product of the others.
    const auto [u, values, vh] = linalg_svd(*a.matrix);
    const Tensor others = where(identity_for(u, kBool), 1, as_row(values)).prod(-1);
    return for_each_matrix(grad * linalg_det(u.matmul(vh)).conj()) * (u * as_row(others)).matmul(vh);
  });
  return result;
}

WICK_WHEN_RECORDED(linalg_slogdet) {
  Recorder op("LinalgSlogdetBackward0", {A});
  const Factors factors = factors_of(A);
  auto results = factors.slogdet();
  if (!op.set_results(results)) return results;
  op.record([a = Factored{op.save(A), factors}, sign = op.save(std::get<0>(results), A.is_complex())](TensorList grads,
                                                                                                      Gradients&) {
    Tensor slope = grads[1];
    if (sign && grads[0].defined()) {
      const Tensor turn = imag(grads[0] * sign->conj());
      slope = complex(or_zeros(slope, turn), turn);
    }
    return slope.defined() ? for_each_matrix(slope) * a.inverse_adjoint() : Tensor();
  });
  return results;
}

WICK_RULE(linalg_cholesky_ex) {
  return [factor = op.save(std::get<0>(result)), upper](const Tensor& grad) {
    const Tensor u = upper ? *factor : factor->mH();
    const Tensor core = mirrored(u.matmul(upper ? grad.mH() : grad)) * 0.5;
    return over_adjoint(linalg_solve_triangular(u, core, true), u);
  };
}

WICK_RULE(linalg_qr) {
  const bool has_square_factor = mode == "reduced" || (mode == "complete" && A.size(-2) <= A.size(-1));
  return [basis = op.save(std::get<0>(result)), factor = op.save(std::get<1>(result)), has_square_factor](
             TensorList grads, Gradients&) {
    WICK_CHECK(has_square_factor, "linalg_qr has a gradient only where it gives what mode='reduced' gives");
    const Tensor q = *basis, r = *factor, grad_r = or_zeros(grads[1], r);
    const int64_t k = q.size(-1);
    // The columns of R beyond the square part are Q^H times those of A.
    const Tensor square = r.slice(-1, 0, k), beside = grad_r.slice(-1, k);
    const Tensor grad_q = or_zeros(grads[0], q) + q.matmul(r.slice(-1, k).matmul(beside.mH()));
    const Tensor core = mirrored(square.matmul(grad_r.slice(-1, 0, k).mH()) - grad_q.mH().matmul(q));
    return cat({over_adjoint(grad_q + q.matmul(core), square), q.matmul(beside)}, -1);
  };
}

// LAPACK's form of these two runs first, for its checks.
WICK_WHEN_RECORDED(linalg_householder_product) {
  linalg_householder_product(input.detach(), tau.detach());
  const auto [v, w] = block_reflector(input, tau);
  return eye(input.size(-2), input.size(-1), input.options()) - v.matmul(w.slice(-1, 0, input.size(-1)));
}

WICK_WHEN_RECORDED(ormqr) {
  ormqr(self.detach(), input2.detach(), input3.detach(), left, transpose);
  const auto [v, w] = block_reflector(self, input2);
  const Tensor tall = transpose ? w.mH() : v, wide = transpose ? v.mH() : w;
  return input3 - (left ? tall.matmul(wide.matmul(input3)) : input3.matmul(tall).matmul(wide));
}

WICK_RULE(geqrf) { return no_gradient(); }
WICK_RULE(linalg_ldl_factor) { return no_gradient(); }
WICK_RULE(linalg_ldl_factor_ex) { return no_gradient(); }
WICK_RULE(linalg_ldl_solve) { return no_gradient(); }

// Solving.

WICK_WHEN_RECORDED(linalg_solve_ex) {
  Recorder op("LinalgSolveExBackward0", {A, B});
  ops::screen({{"A", A}, {"B", B}}, ops::kCpuOnly);
  const auto [results, factors] = ops::linalg::solve_by_factors(ops::strided(A), ops::strided(B), left, check_errors);
  if (!op.set_results(results)) return results;
  const Tensor& solution = std::get<0>(results);
  op.record([a = Factored{op.save(A), factors}, x = op.save(solution, op.needs(0)), left,
             vectors = solution.dim() < A.dim()](const Tensor& grad, Gradients& to) {
    const Tensor grad_b = a.solve_adjoint(vectors ? as_column(grad) : grad, left);
    if (to.needs(0)) to[0] = coefficient_gradient(grad_b, vectors ? as_column(*x) : *x, left);
    if (to.needs(1)) to[1] = vectors ? grad_b.squeeze(-1) : grad_b;
  });
  return results;
}

WICK_RULE(linalg_inv_ex) {
  return [inverse = op.save(std::get<0>(result))](const Tensor& grad) {
    const Tensor adjoint = inverse->mH();
    return -adjoint.matmul(grad).matmul(adjoint);
  };
}

WICK_RULE(linalg_lu_solve) {
  return [lu = op.save(LU), rows = op.save(pivots), x = op.save(result, op.needs(0)), left, adjoint](const Tensor& grad,
                                                                                                     Gradients& to) {
    const Tensor grad_b = linalg_lu_solve(*lu, *rows, grad, left, !adjoint);
    if (to.needs(2)) to[2] = grad_b;
    if (!to.needs(0)) return;
    const auto [p, l, u] = lu_unpack(*lu, *rows);
    const Tensor grad_a = coefficient_gradient(grad_b, *x, left),
                 ordered = p.mT().matmul(adjoint ? grad_a.mH() : grad_a);
    to[0] = ordered.matmul(u.mH()).tril(-1) + l.mH().matmul(ordered).triu();
  };
}

WICK_RULE(linalg_solve_triangular) {
  return [a = op.save(self), x = op.save(result, op.needs(0)), upper, left, unitriangular](const Tensor& grad,
                                                                                           Gradients& to) {
    const Tensor grad_b = linalg_solve_triangular(a->mH(), grad, !upper, left, unitriangular);
    if (to.needs(0)) to[0] = triangle(coefficient_gradient(grad_b, *x, left), upper, unitriangular ? 1 : 0);
    if (to.needs(1)) to[1] = grad_b;
  };
}

WICK_WHEN_RECORDED(triangular_solve) {
  ops::linalg::check_square(A);
  const Tensor x = linalg_solve_triangular(transpose ? A.mT() : A, self, upper != transpose, true, unitriangular);
  return {x, A.expand(ops::linalg::joined(ops::linalg::batch_of(x), {A.size(-1), A.size(-1)})).clone()};
}

WICK_RULE(cholesky_solve) {
  return [factor = op.save(input2), x = op.save(result, op.needs(1)), upper](const Tensor& grad, Gradients& to) {
    const Tensor grad_b = cholesky_solve(grad, *factor, upper);
    if (to.needs(0)) to[0] = grad_b;
    if (to.needs(1)) to[1] = factor_gradient(*factor, coefficient_gradient(grad_b, *x, true), upper);
  };
}

WICK_RULE(cholesky_inverse) {
  return [factor = op.save(self), inverse = op.save(result), upper](const Tensor& grad) {
    return factor_gradient(*factor, -inverse->matmul(grad).matmul(*inverse), upper);
  };
}

// The other forms call this one.
WICK_RULE(linalg_pinv_atol_rtol_tensor) {
  return [a = op.save(self), inverse = op.save(result)](const Tensor& grad, Gradients& to) {
    if (to.needs(0)) to[0] = pinv_gradient(*a, *inverse, grad);
    to[1] = to[2] = Tensor();
  };
}

// As in PyTorch, the singular values that some drivers give count as constants.
WICK_WHEN_RECORDED(linalg_lstsq) {
  Recorder op("LinalgLstsqBackward0", {self, b});
  auto results = wick::linalg_lstsq(self, b, rcond, driver);
  const Tensor &solution = std::get<0>(results), &residuals = std::get<1>(results);
  if (!op.set_results(std::tie(solution, residuals))) return results;
  op.record([matrix = op.save(self), targets = op.save(b), found = op.save(solution), rcond](TensorList grads,
                                                                                             Gradients& to) {
    const Tensor a = *matrix;
    const bool vectors = found->dim() < a.dim();
    const auto columns = [&](const Tensor& tensor) { return vectors ? as_column(tensor) : tensor; };
    const Tensor p = linalg_pinv(a, std::nullopt, rcond), x = columns(*found), y = columns(*targets);
    const Tensor grad_x = or_zeros(grads[0].defined() ? columns(grads[0]) : Tensor(), x);
    // At the least residual, moving the solution changes nothing.
    const bool has_residuals = grads[1].defined() && grads[1].numel() > 0;
    const Tensor errors = (a.matmul(x) - y) * (has_residuals ? as_row(grads[1]) * 2 : a.new_zeros({}));
    if (to.needs(0)) to[0] = pinv_gradient(a, p, grad_x.matmul(y.mH())) + errors.matmul(x.mH());
    if (!to.needs(1)) return;
    const Tensor grad_b = p.mH().matmul(grad_x) - errors;
    to[1] = vectors ? grad_b.squeeze(-1) : grad_b;
  });
  return results;
}

// Spectra. The gradient of the values needs the vectors.

WICK_WHEN_RECORDED(linalg_eigvalsh) { return std::get<0>(linalg_eigh(self, UPLO)); }
WICK_WHEN_RECORDED(linalg_eigvals) { return std::get<0>(linalg_eig(self)); }
WICK_WHEN_RECORDED(linalg_svdvals) { return std::get<1>(linalg_svd(A, false, driver)); }

WICK_RULE(linalg_eigh) {
  return [values = op.save(std::get<0>(result)), vectors = op.save(std::get<1>(result))](TensorList grads, Gradients&) {
    const Tensor v = *vectors;
    Tensor half = v * as_row(or_zeros(grads[0], *values));
    if (grads[1].defined()) {
      const Tensor projected = v.mH().matmul(grads[1]);
      check_ignores_phase(projected);
      half = half + v.matmul(hermitian_part(over_gaps(projected, *values)));
    }
    return half.matmul(v.mH());
  };
}

WICK_RULE(linalg_eig) {
  return [values = op.save(std::get<0>(result)), vectors = op.save(std::get<1>(result))](TensorList grads, Gradients&) {
    const Tensor v = *vectors, vh = v.mH();
    Tensor core = or_zeros(grads[0], *values).diag_embed();
    if (grads[1].defined()) {
      const Tensor projected = vh.matmul(grads[1]);
      check_ignores_phase(projected);
      // The vectors keep a length of 1, so what would stretch them is taken out.
      core = core + over_gaps(projected - vh.matmul(v * as_row(real(diagonals_of(projected)))), values->conj());
    }
    return solved(vh, core.matmul(vh));
  };
}

// The vectors that only full_matrices gives are arbitrary, and count as constants.
WICK_RULE(linalg_svd) {
  return [left = op.save(std::get<0>(result)), values = op.save(std::get<1>(result)),
          right = op.save(std::get<2>(result))](TensorList grads, Gradients&) {
    const Tensor s = *values;
    const int64_t k = s.size(-1);
    const Tensor u = left->slice(-1, 0, k), vh = right->slice(-2, 0, k), grad_s = or_zeros(grads[1], s);
    if (!grads[0].defined() && !grads[2].defined()) return (u * as_row(grad_s)).matmul(vh);
    const Tensor grad_u = or_zeros(grads[0], u).slice(-1, 0, k), grad_vh = or_zeros(grads[2], vh).slice(-2, 0, k);
    const Tensor none = u.new_zeros({k, k}), of_u = grads[0].defined() ? u.mH().matmul(grad_u) : none,
                 of_v = grads[2].defined() ? vh.matmul(grad_vh.mH()) : none;
    check_ignores_phase(of_u + of_v);
    const Tensor turn_u = of_u - of_u.mH(), turn_v = of_v - of_v.mH();
    const Tensor diagonal = u.is_complex() ? grad_s + diagonals_of(turn_u) / (s * 2) : grad_s;
    const Tensor core = over_gaps(turn_u * as_row(s) + as_column(s) * turn_v, s.square()) + diagonal.diag_embed();
    // The vectors of the longer side can also move out of their span.
    if (vh.size(-1) > k) return u.matmul(core.matmul(vh) + (grad_vh - of_v.mH().matmul(vh)) / as_column(s));
    const Tensor half = u.matmul(core);
    return (u.size(-2) > k ? half + (grad_u - u.matmul(of_u)) / as_row(s) : half).matmul(vh);
  };
}

WICK_RULE(linalg_matrix_sqrth) {
  return [root = op.save(result)](const Tensor& grad) { return sylvester(*root, grad); };
}

// H is the root of A^H A, and U is A over H.
WICK_RULE(linalg_polar) {
  return [basis = op.save(std::get<0>(result)), root = op.save(std::get<1>(result))](TensorList grads, Gradients&) {
    const Tensor u = *basis, h = *root, direct = grads[0].defined() ? solved(h, grads[0], false) : zeros_like(u);
    return direct + u.matmul(h.matmul(sylvester(h, or_zeros(grads[1], h) - u.mH().matmul(direct)))) * 2;
  };
}

}  // namespace wick::autodiff
