"""Arguments for any op of the table, at any size. The tests take them small, and the benchmark's sweep scales them up.

An op's recipe gives the arguments that must fit together, by name, with `first` for its first tensor and `rest` for
its other tensors in order. What a recipe leaves out is made up from the schema.
"""

import math
import random
import re
from dataclasses import dataclass

import torch

LAYOUTS = ("contiguous", "transposed", "broadcast", "channels_last")
ORDERS = ("random", "sorted", "reversed", "equal")
RECIPES = []
WORDS = {"indexing": "ij", "padding": "same", "ord": "fro", "p": "fro", "rounding_mode": "floor"}


@dataclass
class Draw:
    """One case: about how many elements the largest tensor has, and what it is like."""

    elements: int
    dtype: torch.dtype = torch.float32
    layout: str = "contiguous"
    order: str = "random"
    seed: int = 0

    def __post_init__(self):
        self.dice = random.Random(self.seed)
        self.generator = torch.Generator().manual_seed(self.seed)

    def pick(self, *choices):
        return self.dice.choice(choices)

    def shape(self, rank=None, share=1.0, least=2):
        rank = rank or (4 if self.layout == "channels_last" else self.pick(2, 2, 3))
        weights = [self.dice.uniform(1, 2) for _ in range(rank)]
        count = max(self.elements * share, 1)
        return [max(least, round(count ** (weight / sum(weights)))) for weight in weights]

    def values(self, shape, low=0.1, high=0.9, dtype=None):
        dtype = dtype or self.dtype
        if dtype.is_floating_point or dtype.is_complex:
            wide = torch.promote_types(dtype, torch.float32)
            return (torch.rand(shape, dtype=wide, generator=self.generator) * (high - low) + low).to(dtype)
        return self.indices(shape, 2) > 0 if dtype is torch.bool else (self.indices(shape, 99) + 1).to(dtype)

    def tensor(self, shape, low=0.1, high=0.9, dtype=None):
        values = self.values(shape, low, high, dtype)
        if self.order != "random" and values.numel() > 0 and not values.is_complex():
            flat = values.flatten().sort(descending=self.order == "reversed").values
            values = (flat.fill_(flat[-1].item()) if self.order == "equal" else flat).view(shape)
        if self.layout == "transposed" and len(shape) > 1:
            return values.mT.contiguous().mT
        if self.layout == "channels_last" and len(shape) in (4, 5):
            return values.movedim(1, -1).contiguous().movedim(-1, 1)
        return values

    def signed(self, shape):
        return self.tensor(shape, -2, 2)

    def indices(self, shape, bound):
        return torch.randint(bound, shape, generator=self.generator)

    def distinct(self, count, bound):
        return torch.randperm(bound, generator=self.generator)[:count]

    def images(self, rank, share=1.0):
        """A batch with `rank` dimensions after the channels."""
        batch, channels = (1, 2) if self.elements < 1000 else (self.pick(1, 2, 4), self.pick(3, 16, 32, 64))
        side = (self.elements * share / batch / channels) ** (1 / rank)
        return self.signed([batch, channels] + [max(4, round(side * self.dice.uniform(0.8, 1.2))) for _ in range(rank)])

    def matrices(self, has_gaps=False):
        """Well conditioned and positive definite: one large one, or a batch of small ones.

        Rounding decides the vectors of eigenvalues that nearly meet. With `has_gaps`, those are evenly spaced.
        """
        largest = max(3, round(self.elements**0.5 / 3))
        side = min(self.pick(3, 4, 12, 32, largest, largest), largest)
        shape = [max(1, self.elements // 9 // side**2)] * (side < largest) + [side, side]
        factor = self.values(shape, -1, 1, torch.promote_types(self.dtype, torch.float32))
        if has_gaps:
            basis = torch.linalg.qr(factor).Q
            return (basis * torch.linspace(1, 9, side) @ basis.mH).to(self.dtype)
        return (factor @ factor.mH / side + torch.eye(side)).to(self.dtype)


def recipe(pattern):
    return lambda function: RECIPES.append((re.compile(pattern), function)) or function


def rank_in(name, default=2):
    return int(found[1]) if (found := re.search(r"(\d)d", name)) else default


@recipe(r"(addb|baddb|add|b)?mm|(linalg_)?matmul|(add)?mv|inner|linear|einsum|tensordot|linalg_multi_dot")
def products(draw, name):
    batch = [draw.pick(2, 8, 24)] if "b" in name else []
    rows, depth, columns = (
        max(2, round((draw.elements / 4 / math.prod(batch)) ** 0.5 * draw.dice.uniform(0.6, 1.4))) for _ in "abc"
    )
    left, right = draw.signed([*batch, rows, depth]), draw.signed([*batch, depth, columns])
    right = right[:, 0].clone() if "mv" in name else right.mT.contiguous() if name in ("inner", "linear") else right
    operands = {"tensors": [left, right], "equation": "ij,jk", "dims_self": [1], "dims_other": [0]}
    if "add" in name:
        return {"first": draw.signed([rows] if "mv" in name else [columns]), "rest": [left, right]}
    return {"first": left, "rest": [right]} | operands


@recipe(r"outer|ger|addr|kron|cartesian_prod|meshgrid|combinations|linalg_vander|diagflat|diag_embed")
def squares_of_vectors(draw, name):
    vectors = [draw.tensor([size]) for size in draw.shape(2)]
    if name == "addr":
        return {"first": draw.tensor([len(each) for each in vectors]), "rest": vectors}
    return {"first": min(vectors, key=len), "rest": [max(vectors, key=len)], "tensors": vectors}


@recipe(r"v?dot|bincount|one_hot|repeat_interleave|isin|histc|histogram|_?unique2?|unique_consecutive")
def vectors(draw, name):
    if name in ("bincount", "one_hot"):
        return {"first": draw.indices([max(draw.elements // 20 ** (name == "one_hot"), 3)], 20)}
    count = draw.elements
    repeats = draw.indices([count], 3)
    extras = {
        "repeats": (repeats, 2),
        "dim": 0,
        "bins": (torch.linspace(0, 1, 65, dtype=torch.float64).to(draw.dtype), 64),
    }
    return {"first": draw.tensor([count]), "test_elements": draw.tensor([draw.pick(5, count // 8 + 1)])} | extras


@recipe(r"histogramdd")
def points(draw, name):
    edges = [torch.linspace(0, 1, 9).to(draw.dtype)] * 2
    return {"first": draw.tensor([draw.elements // 2, 2]), "bins": (edges, [8, 8], 8)}


@recipe(r"searchsorted|bucketize")
def searches(draw, name):
    edges = draw.values([draw.pick(10, 1000, draw.elements)]).sort().values
    return {"sorted_sequence": edges, "boundaries": edges, "self": (draw.tensor(draw.shape()), 0.5)}


@recipe(r"conv(olution|\dd|_transpose\dd)")
def convolutions(draw, name):
    rank = rank_in(name)
    images = draw.images(rank, 0.25)
    channels, size = images.shape[1], draw.pick(1, 3, 3)
    groups = draw.pick(1, 1, channels)
    weight = draw.signed([channels, channels // groups] + [size] * rank)
    dilation = draw.pick(1, 1, 1, 2, 6)
    geometry = {"stride": [1] * rank, "padding": ([size // 2 * dilation] * rank, "same"), "dilation": [dilation] * rank}
    if "transpose" in name:
        geometry["stride"] = [2] * rank
    return {"first": images, "weight": weight, "groups": groups, "output_padding": [0] * rank} | geometry


@recipe(r"_?(adaptive_|fractional_)?(max|avg)_(un)?pool\dd(_with_indices)?|im2col|col2im")
def pools(draw, name):
    rank = rank_in(name)
    images, size = draw.images(rank, 0.2 if "col" in name else 1), draw.pick(2, 3)
    sizes = list(images.shape[2:])
    window = {"kernel_size": [size] * rank, "stride": [2] * rank, "padding": [0] * rank, "dilation": [1] * rank}
    if name == "col2im":
        return {"first": torch.ops.aten.im2col(images, **window), "output_size": sizes} | window
    if "unpool" in name:
        pooled, indices = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices")(images, [2] * rank)
        return {"first": pooled, "indices": indices, "output_size": sizes} | window
    outputs = [1] * rank if "adaptive" in name and draw.pick(0, 1) else [max(1, each // 3) for each in sizes]
    return {"first": images, "output_size": outputs, "random_samples": draw.values([*images.shape[:2], rank])} | window


@recipe(r"_?upsample_.*|grid_sampler.*|affine_grid_generator")
def resamplings(draw, name):
    rank = rank_in(name)
    images, factor = draw.images(rank, 0.3), draw.pick(0.6, 1.4, 2)
    sizes = [round(each * factor) for each in images.shape[2:]]
    if "affine" in name:
        matrices = draw.signed([2, 2, 3])  # For integers, PyTorch truncates the grid before it maps it.
        return {
            "first": matrices if matrices.is_floating_point() else matrices.float(),
            "size": [2, 1, *draw.shape(2, 0.25)],
        }
    grid = draw.values([len(images), *images.shape[2:], rank], -1.1, 1.1)
    return {
        "first": images,
        "output_size": sizes,
        "grid": grid,
        "interpolation_mode": 0,
        "padding_mode": draw.pick(0, 1),
    }


@recipe(r"(reflection_|replication_|constant_)?pad(\dd|_nd)?|pixel_(un)?shuffle|channel_shuffle")
def borders(draw, name):
    rank = rank_in(name)
    images = draw.images(rank)
    if "shuffle" in name:
        images = draw.signed(
            [len(images), 4 * (images.shape[1] // 4 + 1)] + [each // 2 * 2 for each in images.shape[2:]]
        )
    widths = [draw.pick(1, 2, 3)] * 2 * rank
    return {"first": images, "pad": widths, "padding": widths, "upscale_factor": 2, "downscale_factor": 2, "groups": 2}


@recipe(r"_?(native_)?(batch|group|instance|layer|rms)_norm(_legit(_no_training|_functional)?)?|prelu")
def norms(draw, name):
    by_row = "layer" in name or "rms" in name
    x = draw.signed(draw.shape()) if by_row else draw.images(2)
    width = x.shape[-1 if by_row else 1]
    vectors = {each: draw.values([width]) for each in ("weight", "bias", "running_mean", "running_var")}
    groups = max(1, width // 4)
    counts = {"N": len(x), "C": width, "HxW": x[0, 0].numel(), "group": groups, "num_groups": groups}
    modes = {
        "training": draw.pick(True, False) or "legit" in name,
        "use_input_stats": True,
        "momentum": 0.1,
        "eps": 1e-5,
    }
    return {"first": x, "normalized_shape": [width]} | vectors | counts | modes


@recipe(r"scaled_dot_product_attention")
def attention(draw, name):
    width = 4 if draw.elements < 1000 else draw.pick(32, 64)
    shape = [2, 4, max(2, round((draw.elements / 8) ** 0.5)), width]
    return {"first": draw.signed(shape), "value": draw.signed(shape), "is_causal": draw.pick(True, False)}


@recipe(r"index(_select|_add|_copy|_fill|_reduce|_put)?|embedding(_renorm)?|_?embedding_bag")
def by_rows(draw, name):
    x = draw.tensor(draw.shape(2))
    dim = 0 if "embedding" in name else draw.pick(0, 1)
    count = max(1, x.shape[dim] * 2 // 3)
    index = (
        draw.distinct(count, x.shape[dim])
        if name in ("index_copy", "index_put")
        else draw.indices([count], x.shape[dim])
    )
    source = draw.tensor(x.index_select(dim, index).shape)
    found = {"dim": dim, "index": index, "indices": ([None] * dim + [index], index), "source": source, "values": source}
    return {
        "first": x,
        "offsets": torch.arange(0, count, 8),
        "mode": draw.pick(0, 1, 2),
        "max_norm": 1.0,
        "norm_type": 2.0,
    } | found


@recipe(r"gather|scatter(_add|_reduce)?|take(_along_dim)?|put")
def by_elements(draw, name):
    x = draw.tensor(draw.shape())
    dim = draw.dice.randrange(x.dim())
    if name in ("take", "put"):
        index = draw.distinct(x.numel() // 2, x.numel())
    elif name == "scatter":
        index = draw.values(x.shape, dtype=torch.float32).argsort(dim)
    else:
        index = draw.indices(x.shape, x.shape[dim])
    source = draw.tensor(index.shape)
    reduce = draw.pick("add", "multiply") if name == "scatter" else draw.pick("sum", "amax", "mean", "prod")
    return {"first": x, "dim": dim, "index": index, "indices": index, "src": source, "source": source, "reduce": reduce}


@recipe(r"nonzero.*|argwhere|count_nonzero|all|any")
def sparse_values(draw, name):
    x = draw.tensor(draw.shape())
    return {"first": x * draw.values(x.shape, dtype=torch.bool) if "nonzero" in name else x, "size": x.numel() // 2}


@recipe(
    r"(diagonal|select|slice|as_strided)_scatter|as_strided(_copy)?|narrow(_copy)?|unfold(_copy)?|fill_diagonal|sum_to_size"
)
def parts(draw, name):
    x = draw.tensor(draw.shape(2))
    half = [each // 2 for each in x.shape]
    part = {"diagonal": [min(x.shape)], "select": x.shape[1:], "slice": x.shape}.get(name.split("_")[0], half)
    size = 2 if "unfold" in name else [1, x.shape[1]] if "sum" in name else half
    return {
        "first": x,
        "src": draw.tensor(part),
        "size": size,
        "stride": list(x.stride()),
        "dim": 0,
        "length": half[0],
        "start": (torch.tensor(0), 0),
    }


@recipe(
    r"view(_copy)?|_unsafe_view|reshape|expand(_copy)?|broadcast_to|permute(_copy)?|move(dim|axis)|unflatten|repeat|tile|roll|flip|.*split.*|.*chunk|unbind.*"
)
def shapes(draw, name):
    x = (
        draw.values([2 * max(1, each // 2) for each in draw.shape(3)])
        if "split" in name or "view" in name
        else draw.tensor(draw.shape(3))
    )
    sizes = [2, *x.shape] if re.match("expand|broadcast", name) else [-1]
    halves = [len(x) // 2, len(x) - len(x) // 2]
    cuts = {"split_size": (halves, halves[0]), "split_sizes": halves, "indices": halves[:1], "sections": 2, "chunks": 2}
    moves = {"source": ([0], 0), "destination": ([2], 2), "shifts": [3], "repeats": [2, 1, 2]}
    dims = draw.pick([2, 0, 1], [1, 2, 0], [1, 0, 2]) if "permute" in name else [draw.pick(1, 2)]
    return (
        {
            "first": x,
            "size": sizes,
            "shape": sizes,
            "sizes": sizes,
            "dims": dims,
            "dim": 0,
            "tensor_indices_or_sections": torch.tensor(2),
        }
        | cuts
        | moves
    )


@recipe(
    r"t(_copy)?|trace|diag|matrix_H|block_diag|cov|corrcoef|multinomial|[cp]dist|_cdist_forward|bilinear|(linalg_)?cross|glu|.*norm"
)
def matrices(draw, name):
    rows, columns = sorted(draw.shape(2))
    if re.search("dist|cov|corr|bilinear", name):
        rows, columns = max(3, round(draw.elements**0.5 / 2)), min(draw.pick(3, 16, 64), draw.elements // 4)
    if "cross" in name:
        rows, columns = max(4, draw.elements // 3), 3
    x = draw.tensor([rows, columns + columns % 2 * (name == "glu")])
    if name == "_weight_norm":
        return {"first": x, "g": draw.values([rows, 1]), "dim": 0}
    if name == "bilinear":
        return {"first": x, "weight": draw.tensor([8, columns, columns])}
    dim = (
        [-2, -1] if "matrix" in name or name == "linalg_norm" else [-1],
        draw.pick(0, 1) if name == "renorm" else -1,
    )
    return {"first": x, "dim": dim, "num_samples": draw.pick(1, columns // 2 + 1), "p": 2.0, "ord": (1, "fro")}


@recipe(
    r"linalg_(?!vecdot|diagonal).*|_?lu_.*|.*det|inverse|pinverse|svd|geqrf|or[gm]qr|.*_solve|cholesky_inverse|matrix_(exp|power)"
)
def factorizations(draw, name):
    a = draw.matrices(has_gaps=bool(re.search("svd|eig|cond", name)))
    b = draw.values([*a.shape[:-1], draw.pick(1, a.shape[-1])])
    if "tensor" in name:
        a = a.flatten(0, -2)[: a.shape[-1]]
        return {"first": a, "other": a[0].clone(), "ind": 1}
    if re.search("lu_(solve|unpack)|ldl_solve", name):
        factors = (torch.linalg.ldl_factor if "ldl" in name else torch.linalg.lu_factor)(a)
        operands = [b, *factors] if name == "lu_solve" else [*factors, b]
    elif re.search("householder|or[gm]qr", name):
        operands = [*torch.geqrf(a), b]
    else:
        operands = [b, a] if name in ("triangular_solve", "cholesky_solve") else [a, b]
    tolerance = (torch.tensor(1e-3), 1e-3)
    return {"first": operands[0], "rest": operands[1:], "n": 3, "tol": tolerance, "rcond": tolerance}


@recipe(r"_?fft_(?!r?fftfreq).*|i?stft")
def transforms(draw, name):
    if "stft" in name:
        size = 8 if draw.elements < 1000 else draw.pick(256, 400, 512)
        signal, window = (
            draw.values([2, max(draw.elements // 8, 4 * size)], -1, 1),
            torch.hann_window(size, dtype=draw.dtype),
        )
        first = torch.stft(signal, size, window=window, return_complex=True) if name == "istft" else signal
        return {"first": first, "n_fft": size, "window": window, "return_complex": name == "stft"}
    shape = [draw.pick(each, 2 ** round(math.log2(each)), max(10, each // 10 * 10)) for each in draw.shape(2)]
    takes_complex = re.search("irfft|_hfft|_ifft(?!s)|c2", name)
    x = draw.tensor(shape, -1, 1, torch.promote_types(draw.dtype, torch.complex64) if takes_complex else None)
    return {"first": x, "last_dim_size": 2 * shape[1] - 2, "normalization": 0} | (
        {"dim": [1]} if name[0] == "_" else {"dim": None}
    )


@recipe(
    r"nll_loss(_nd|_forward)?|cross_entropy_loss|multi(label)?_margin_loss|(cosine_embedding|margin_ranking|hinge_embedding)_loss"
)
def labelled(draw, name):
    x = draw.signed(draw.shape(2))
    if "multilabel" in name:
        return {"first": x, "target": torch.where(torch.arange(x.shape[1]) < 2, draw.indices(x.shape, x.shape[1]), -1)}
    signs = (draw.indices(x.shape[:1] if "cosine" in name else x.shape, 2) * 2 - 1).to(draw.dtype)
    target = signs if re.search("embedding|ranking", name) else draw.indices([len(x)], x.shape[1])
    return {"first": x, "target": target, "ignore_index": -100}


@recipe(r"ctc_loss")
def alignments(draw, name):
    steps, batch = max(4, round(draw.elements**0.5 / 2)), 4
    lengths = {"input_lengths": [steps] * batch, "target_lengths": [steps // 4] * batch}
    return {
        "first": draw.values([steps, batch, 30]).log_softmax(-1),
        "targets": draw.indices([batch, steps // 4], 29) + 1,
    } | {name: (torch.tensor(each), each) for name, each in lengths.items()}


@recipe(r"(lin|log)space|arange|eye|randperm|.*_window|fft_r?fftfreq|tri[lu]_indices|(new_)?empty_(strided|permuted)")
def counted(draw, name):
    count, side = draw.elements, round(draw.elements**0.5)
    ends = {"start": (torch.tensor(0.0), 0), "end": (torch.tensor(2.0), count if name == "arange" else 2)}
    sides = dict.fromkeys(("row", "col", "m"), side) | {
        "size": [side, side],
        "stride": [1, side],
        "physical_layout": [1, 0],
    }
    if name == "randperm" and draw.dtype.itemsize <= 2:  # It cannot hold so many different numbers.
        return {"n": count, "dtype": None}
    return {"steps": count, "window_length": count, "n": side if name == "eye" else count} | ends | sides


@recipe(r"unique_dim")
def repeated_rows(draw, name):
    return {"first": draw.indices(draw.shape(2), draw.pick(2, 100)).to(draw.dtype), "dim": draw.pick(0, 1)}


@recipe(r"(lstm|gru|rnn_tanh|rnn_relu)(_cell)?")
def recurrences(draw, name):
    steps, batch, width = draw.shape(3, 0.1)
    rows = width * {"lstm": 4, "gru": 3}.get(name.removesuffix("_cell"), 1)
    weights = [draw.values(shape, -0.3, 0.3) / width**0.5 for shape in ([rows, width], [rows, width], [rows], [rows])]
    states = [draw.signed([batch, width] if "cell" in name else [1, batch, width]) for _ in range(2)]
    x = draw.signed([batch, width] if "cell" in name else [steps, batch, width])
    packed = {"data": x.flatten(0, 1), "batch_sizes": torch.full([steps], batch)}
    modes = {"has_biases": True, "dropout": 0.0, "train": False}
    return (
        {"first": x, "hx": (states, states[0]), "params": weights, "w_ih": weights[0], "w_hh": weights[1]}
        | packed
        | modes
    )


@recipe(r"_pa(ck_padded|d_packed)_sequence")
def sequences(draw, name):
    x = draw.tensor(draw.shape(3))
    lengths = (draw.indices(x.shape[1:2], len(x)) + 1).sort(descending=True).values
    data, batch_sizes = torch._pack_padded_sequence(x, lengths, False)
    return {"input": x, "lengths": lengths, "data": data, "batch_sizes": batch_sizes, "total_length": len(x)}


@recipe(r"_grouped_mm")
def grouped_products(draw, name):
    # PyTorch wants rows of a multiple of 16 bytes.
    rows, depth, columns = (8 * math.ceil(draw.elements**0.5 / 16 * draw.dice.uniform(0.6, 1.4)) for _ in "abc")
    ends = torch.tensor([*sorted(draw.indices([3], rows).tolist()), rows], dtype=torch.int32)
    return {"first": draw.signed([rows, depth]), "mat2": draw.signed([4, depth, columns]), "offs": ends}


@recipe(r"(.*pool\dd(_with_indices)?|convolution|embedding_dense|native_.*_norm|nll_loss)_backward")
def gradients(draw, name):
    """The arguments of the forward op, what that kept, and a gradient of its result."""
    if not draw.dtype.is_floating_point:
        raise TypeError("only floating tensors have gradients")
    forward = name.removesuffix("_backward").removesuffix("_dense").replace("nll_loss", "nll_loss_forward")
    op = getattr(torch.ops.aten, forward).default
    given = make_keywords(op, draw)
    results = op(**given)
    result, *kept = results if isinstance(results, tuple) else [results]
    given |= {"first": draw.signed(result.shape), "output_mask": [True] * 3, "train": given.get("training")}
    if forward == "embedding":
        return given | {"num_weights": len(given["weight"]), "padding_idx": -1}
    if forward == "convolution":
        return given | {"bias_sizes": [result.shape[1]]}
    if "avg" in name:
        return given | {"count_include_pad": True}
    names = ["save_mean", "save_invstd"] if "batch" in name else ["mean", "rstd"]
    return given | dict(
        zip(names if "norm" in name else ["indices" if "max" in name else "total_weight"], kept, strict=True)
    )


@recipe(r"_(log_)?softmax_backward_data")
def same_dtype(draw, name):
    return {"input_dtype": draw.dtype}


@recipe(r"_pdist_forward")
def contiguous_points(draw, name):
    return {"first": matrices(draw, name)["first"].contiguous()}


@recipe(r"item|_local_scalar_dense|is_nonzero")
def single_element(draw, name):
    return {"first": draw.values([1])}


@recipe(r"special_.*polynomial.*")
def polynomials(draw, name):
    x = draw.tensor(draw.shape())
    return {"x": (x, 0.5), "n": (draw.indices(x.shape, 6).to(draw.dtype), 4)}


@recipe(r"acosh|arccosh|mvlgamma|special_zeta")
def above_one(draw, name):
    return {"first": draw.tensor(draw.shape(), 1.5, 4)}


@recipe(r"view_as_complex|gradient")
def pairs(draw, name):
    x = draw.values([max(3, draw.elements // 2), 2])
    if name == "gradient" and draw.dtype.itemsize <= 2:  # It can tell only so many coordinates apart.
        x = draw.values([min(len(x), 100), max(2, draw.elements // 100)])
    return {"first": x, "dim": ([0], 0), "spacing": ([torch.arange(len(x)).to(draw.dtype)], [2.0], 2.0)}


@recipe(
    r"relu6?|.*[eis]lu|hard(tanh|sigmoid|swish|shrink)|mish|soft(plus|shrink)|abs|sign|sgn|clamp.*|threshold|tanh|sigmoid|log_sigmoid"
)
def either_sign(draw, name):
    return {"first": draw.signed(draw.shape()), "threshold": 0.5}


def kind_of(value):
    if isinstance(value, list):
        return "Tensor[]" if any(isinstance(each, torch.Tensor) for each in value) else "list"
    return "Tensor" if isinstance(value, torch.Tensor) else "str" if isinstance(value, str) else "number"


def kind_wanted(argument):
    kind = str(argument.real_type)
    if "List" in kind:
        return "Tensor[]" if "Tensor" in kind else "list"
    return "Tensor" if "Tensor" in kind else "str" if "str" in kind else "number"


def made_up(argument, draw, first):
    """A value for an argument that the recipe leaves out, or None to leave it to its default."""
    name, kind = argument.name, re.sub(r"^Optional\[(.*)\]$", r"\1", str(argument.real_type).replace("SymInt", "int"))
    if name in ("dim", "dims") and first.dim() > 0 and argument.default_value in (None, [], 0, -1):
        dim = draw.dice.randrange(first.dim())
        return [dim] if "List" in kind else dim
    if name == "dtype" and argument.has_default_value():
        return draw.dtype if first.numel() == 0 else None
    is_needed = name in ("min", "max", "rounding_mode", "to", "stable", "train")
    if (argument.has_default_value() or "Optional" in str(argument.real_type)) and not is_needed:
        return None
    if kind == "Tensor":
        if name in ("mask", "condition"):
            return draw.values(first.shape, dtype=torch.bool)
        return draw.values([]) if name in ("value", "q") else draw.tensor(first.shape)
    if "Tensor" in kind:
        shape = draw.shape(share=0.5)
        return [draw.tensor(shape), draw.tensor(shape)]
    if kind == "List[int]":
        return draw.shape() if name == "size" else [1] * (argument.N or 1)
    if name == "k":
        return max(1, min(first.shape) // draw.pick(2, 10))
    whole = not draw.dtype.is_floating_point
    named = {
        "dim0": 0,
        "axis0": 0,
        "low": 0,
        "from": 0,
        "high": 100,
        "to": 100,
        "train": True,
        "stable": True,
        "min": 0.3 + 29.7 * whole,
        "max": 0.7 + 69.3 * whole,
        "reduce": "amax",
        "eps": 1e-5,
        "device": torch.device("cpu"),
    }
    plain = {"int": 1, "number": 2, "float": 0.5, "bool": False, "str": WORDS.get(name), "ScalarType": torch.float64}
    value = named.get(name, plain.get(kind))
    return round(value) if whole and name in ("min", "max") else value


def make_keywords(op, draw):
    """Arguments by name for one of PyTorch's ops. It may refuse them, for their dtype above all."""
    schema = op._schema
    name = schema.name.removeprefix("aten::").removesuffix("_")
    given = next((function(draw, name) for pattern, function in RECIPES if pattern.fullmatch(name)), {})
    tensors = [each.name for each in schema.arguments if str(each.real_type) == "Tensor" and not each.is_out]
    tensors = [each for each in tensors if each != "condition"] or tensors
    first = given.get("first", draw.tensor(draw.shape()) if tensors else torch.empty(0))
    if tensors == ["repeats"]:
        first = given["repeats"][0]
    given = dict(zip(tensors, [first, *given.get("rest", [])], strict=False)) | given
    if tensors == ["condition"]:
        given["condition"] = draw.values(first.shape, dtype=torch.bool)

    keywords = {}
    for argument in (each for each in schema.arguments if not each.is_out):
        # A recipe offers a tuple where overloads take different types under one name.
        offered = given.get(argument.name)
        fitting = [
            each
            for each in (offered if isinstance(offered, tuple) else [offered])
            if kind_of(each) == kind_wanted(argument)
        ]
        value = (
            None
            if argument.name in given and offered is None
            else fitting[0]
            if offered is not None and fitting
            else made_up(argument, draw, first)
        )
        if value is not None or not argument.has_default_value():
            keywords[argument.name] = value
    if draw.layout == "broadcast" and torch.Tag.pointwise in op.tags:
        for each in tensors[1:]:
            keywords[each] = (
                keywords[each].narrow(draw.pick(0, -1), 0, 1).clone() if keywords[each].dim() else keywords[each]
            )
    if outs := [each.name for each in schema.arguments if each.is_out]:
        results = op.overloadpacket(**keywords)
        results = results if isinstance(results, tuple) else [results]
        keywords |= {out: torch.empty_like(result) for out, result in zip(outs, results, strict=True)}
    return keywords
