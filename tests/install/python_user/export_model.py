"""Has PyTorch write a small model to the .pt2 file named, and its result on the sample input beside it."""

import sys

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(144, 5))
image = torch.randn(2, 3, 8, 8)
torch.export.save(torch.export.export(model, (image,)), sys.argv[1])
torch.save({"image": image, "result": model(image).detach()}, f"{sys.argv[1]}.expected.pt")
