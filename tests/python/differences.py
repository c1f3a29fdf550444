"""Ops whose results are not compared with PyTorch's, and why."""

# By the op's name, or its name and overload.
TABLE_DIFFERENCES = {
    "binary_cross_entropy.out": "PyTorch's out= form disagrees with its plain form",
    "fft_ihfftn.out": "PyTorch's out= form disagrees with its plain form",
    "linalg_matrix_sqrth": "wick refuses a matrix that is not positive semi-definite",
    "poisson_nll_loss": "PyTorch gives complex inputs a complex loss",
    "result_type": "PyTorch's op gives the dtype's number",
}

# By the entry's full name.
OPINFO_DIFFERENCES = {
    "argsort": "equal values may come in any order",
    "cov": "PyTorch adds up float32 weights in float32, even for a float64 input",
    "linalg.pinv.singular": "the sample is two factors of the input",
    "nn.functional.embedding_bag": "the sample has the weight first",
    "nn.functional.fractional_max_pool2d": "the windows are random",
    "nn.functional.fractional_max_pool3d": "the windows are random",
    "nn.functional.margin_ranking_loss": "PyTorch's difference of bytes wraps around",
    "svd": "the vectors that complete a basis are arbitrary",
} | dict.fromkeys(
    ("special.airy_ai", "special.bessel_j0", "special.bessel_j1", "special.bessel_y0", "special.bessel_y1"),
    "PyTorch's float64 results are less accurate",
)
