"""Ops whose results are not compared with PyTorch's, or are compared with another of its forms, and why."""

import re

import torch

# By the op's name, or its name and overload.
TABLE_DIFFERENCES = {
    "binary_cross_entropy.out": "PyTorch's out= form disagrees with its plain form",
    "fft_ihfftn.out": "PyTorch's out= form disagrees with its plain form",
    "linalg_matrix_sqrth": "wick refuses a matrix that is not positive semi-definite",
    "poisson_nll_loss": "PyTorch gives complex inputs a complex loss",
    "result_type": "PyTorch's op gives the dtype's number",
}

# Ops of which only the first result need have PyTorch's dtype.
WIDER_RESULTS = {
    "nll_loss_forward": "wick keeps the total weight of 16-bit floats in float32, where it cannot overflow"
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

REFERENCES = []


def reference(pattern):
    """Where the sweep finds wick far from PyTorch's op, it asks this function, which gets the op and its arguments."""
    return lambda function: REFERENCES.append((re.compile(pattern), function)) or function


@reference(r"argsort|sort|msort|topk|kthvalue|mode|(nan)?median")
def stable_order(op, self, k=None, dim=None, descending=False, **_):
    """PyTorch takes equal values in any order, which also decides where their gradients go. wick's order is stable."""
    name = op.overloadpacket.__name__
    if name.endswith("median") and dim is None:
        return op(self)
    dim = 0 if name == "msort" else -1 if dim is None else dim
    both = self.sort(stable=True, dim=dim, descending=descending or name == "topk")
    if name == "topk":
        return [each.narrow(dim, 0, k) for each in both]
    if name == "mode":  # The last of its kind.
        place = (both.values <= op(self, dim, keepdim=True)[0]).sum(dim, keepdim=True) - 1
        return [each.gather(dim, place).squeeze(dim) for each in both]
    if name == "kthvalue" or name.endswith("median"):
        return [each.select(dim, (k or (self.shape[dim] + 1) // 2) - 1) for each in both]
    return {"argsort": both.indices, "msort": both.values}.get(name, both)


@reference(r"cholesky_(solve|inverse)")
def triangle_alone(op, **keywords):
    """The op reads one triangle of the factor, but PyTorch's gradient reads and fills both."""
    name = "input2" if "input2" in keywords else "self"
    return op(**keywords | {name: keywords[name].tril()})


@reference(r"ctc_loss")
def true_alignment_gradient(op, log_probs, **keywords):
    """PyTorch adds the probabilities to the gradient, which is harmless only after a log_softmax."""
    totals = (log_probs.exp().sum([0, 2]) / torch.as_tensor(keywords["target_lengths"])).mean()
    return op(log_probs, **keywords) - (totals - totals.detach())


@reference(r"as_strided_scatter")
def scatter_by_copying(op, self, src, size, stride):
    """PyTorch passes the gradient on to the elements that were replaced, and not to the others."""
    result = self.clone()
    result.as_strided(size, stride).copy_(src)
    return result


@reference(r"_?upsample_nearest.*")
def nearest_by_selection(op, output_size, **keywords):
    """In double, PyTorch's gradient and some of its layouts round positions otherwise than its lines do."""
    images = keywords.get("self", keywords.get("input"))
    resize_line = getattr(torch.ops.aten, re.sub(r"\dd", "1d", op.overloadpacket.__name__))
    for dim, size in enumerate(output_size, 2):
        places = torch.arange(images.shape[dim], dtype=torch.promote_types(images.dtype, torch.float32))
        images = images.index_select(dim, resize_line(places.view(1, 1, -1), [size]).flatten().long())
    return images


@reference(r"upsample_linear1d")
def linear_by_positions(op, output_size, **keywords):
    """PyTorch rounds a position to float before it takes the whole part, so a long double line may skip ahead."""
    lines = keywords.get("self", keywords.get("input"))
    length, size = lines.shape[2], output_size[0]
    if lines.dtype is not torch.float64:
        return op(output_size=output_size, **keywords)
    places = ((torch.arange(size, dtype=lines.dtype) + 0.5) * (length / size) - 0.5).clamp(0, length - 1)
    return torch.lerp(lines[..., places.floor().long()], lines[..., places.ceil().long()], places.frac())
