"""The rows of driver.cpp in PyTorch, timed and printed in the same way."""

import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import torch
from torch import nn
from torch.nn import functional

Rows = Iterator[tuple[str, Callable[[], object]]]


def noise(*sizes: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(sizes, device="cuda", dtype=dtype)


def small_rows() -> Rows:
    a, b, v = noise(32, 32), noise(32, 32), noise(32)
    turned = b.t()
    yield "small add", lambda: a + b
    yield "small add_", lambda: a.add_(b)
    yield "small mul scalar", lambda: a * 2
    yield "small broadcast", lambda: a + v
    yield "small transposed", lambda: a + turned
    yield "small gelu", lambda: functional.gelu(b)
    yield "small cast", lambda: b.to(torch.half)
    yield "small zeros", lambda: torch.zeros_like(a)
    yield "small empty", lambda: torch.empty_like(a)
    yield "small cat", lambda: torch.cat((a, b), 1)
    yield "small sum", b.sum
    yield "small softmax", lambda: b.softmax(1)
    yield "small layer_norm", lambda: torch.layer_norm(b, (32,), v, v)
    yield "small mm", lambda: b.mm(b)
    yield "small item", lambda: v[0].item()


def large_rows() -> Rows:
    rows, columns = 16384, 8192
    a, b, out, v = noise(rows, columns), noise(rows, columns), noise(rows, columns), noise(columns)
    half, other_half, brain, mask = a.half(), b.half(), a.bfloat16(), a > 0
    turned, images, picks = b.view(columns, rows).t(), a.view(512, 64, 64, 64), torch.randperm(rows).cuda()
    yield "large copy", lambda: out.copy_(a)
    yield "large fill", lambda: out.fill_(1)
    yield "large add", lambda: a + b
    yield "large add half", lambda: half + other_half
    yield "large mul scalar", lambda: a * 2
    yield "large broadcast", lambda: a + v
    yield "large exp", a.exp
    yield "large gelu", lambda: functional.gelu(a)
    yield "large silu bfloat16", lambda: functional.silu(brain)
    yield "large compare", lambda: a > 0
    yield "large where", lambda: torch.where(mask, a, b)
    yield "large cast", a.half
    yield "large transpose", turned.contiguous
    yield "large transpose half", half.t().contiguous
    yield "large add transposed", lambda: a + turned
    yield "large channels last", lambda: images.contiguous(memory_format=torch.channels_last)
    yield "large flip", lambda: a.flip(1)
    yield "large cat", lambda: torch.cat((a, b), 1)
    yield "large index_select", lambda: a.index_select(0, picks)
    yield "large sum", a.sum
    yield "large sum rows", lambda: a.sum(1)
    yield "large sum columns", lambda: a.sum(0)
    yield "large sum half", half.sum
    yield "large argmax rows", lambda: a.argmax(1)
    yield "large var rows", lambda: a.var(1)
    yield "large cumsum rows", lambda: a.cumsum(1)
    yield "large softmax", lambda: a.softmax(1)
    yield "large layer_norm", lambda: torch.layer_norm(a, (columns,), v, v)
    yield "large normal_", out.normal_
    yield "sort 16M", a.view(-1)[: 1 << 24].sort
    yield "topk rows", lambda: a.topk(10, 1)


def transfer_rows() -> Rows:
    device = noise(1 << 24)
    host = device.cpu()
    pinned = host.pin_memory()
    yield "upload 64 MB", lambda: device.copy_(host)
    yield "upload 64 MB pinned", lambda: device.copy_(pinned)
    yield "download 64 MB", lambda: host.copy_(device)


def product_rows() -> Rows:
    single, half, brain = noise(4096, 4096), noise(4096, 4096).half(), noise(8192, 8192, dtype=torch.bfloat16)
    tokens, weight, bias, heads = noise(128, 768), noise(3072, 768), noise(3072), noise(8, 16, 1024, 64).half()
    yield "mm 4096 float", lambda: single.mm(single)
    yield "mm 4096 half", lambda: half.mm(half)
    yield "mm 8192 bfloat16", lambda: brain.mm(brain)
    yield "linear 128x768x3072", lambda: functional.linear(tokens, weight, bias)
    yield "matmul batched half", lambda: heads @ heads.transpose(2, 3)
    yield "attention half", lambda: functional.scaled_dot_product_attention(heads, heads, heads)

    tiny, wide, mask, token, shift = noise(200000, 3, 3), heads.float(), noise(8, 1, 1, 1024) > -1, half[:1], half[1]
    query, cache = noise(4, 32, 1, 128).half(), noise(4, 8, 8192, 128).half()
    attend = functional.scaled_dot_product_attention
    yield "matmul batched 3x3", lambda: tiny.bmm(tiny)
    yield "linear one row half", lambda: functional.linear(token, half, shift)
    yield "attention causal half", lambda: attend(heads, heads, heads, is_causal=True)
    yield "attention masked half", lambda: attend(heads, heads, heads, mask)
    yield "attention float", lambda: attend(wide, wide, wide)
    yield "attention one query half", lambda: attend(query, cache, cache, enable_gqa=True)


def conv_norm(inputs: int, outputs: int, side: int, stride: int = 1) -> list[nn.Module]:
    layers = [nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)]
    return [layer.cuda().eval() for layer in layers]


def model_rows() -> Rows:
    relu = nn.ReLU(inplace=True)
    stem = nn.Sequential(*conv_norm(3, 64, 7, 2), relu, nn.MaxPool2d(3, 2, 1))
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 1000).cuda())
    blocks, channels = [], 64
    for stage, count in enumerate((3, 4, 6, 3)):
        for block in range(count):
            width, stride = 64 << stage, 2 if stage > 0 and block == 0 else 1
            narrow = [*conv_norm(channels, width, 1), relu, *conv_norm(width, width, 3, stride), relu]
            shortcut = nn.Sequential(*conv_norm(channels, 4 * width, 1, stride)) if block == 0 else None
            blocks.append((nn.Sequential(*narrow, *conv_norm(width, 4 * width, 1)), shortcut))
            channels = 4 * width

    def forward(x: torch.Tensor) -> torch.Tensor:
        x = stem(x)
        for body, shortcut in blocks:
            x = body(x).add_(x if shortcut is None else shortcut(x)).relu_()
        return head(x)

    image = noise(1, 3, 224, 224)
    yield "resnet50 batch 1", lambda: forward(image)


def seconds_per_call(call: Callable[[], object], calls: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def main(pattern: str = "") -> None:
    for rows in (small_rows, large_rows, transfer_rows, product_rows, model_rows):
        for name, call in rows():
            if re.search(pattern, name):
                seconds_per_call(call, 3)
                calls = int(0.015 / seconds_per_call(call, 10)) + 3
                print(name, statistics.median(seconds_per_call(call, calls) for _ in range(7)), 0, sep="\t")


if __name__ == "__main__":
    with torch.inference_mode():
        main(*sys.argv[1:])
