import torch


def run(x, y, beta):
    torch.mul(x, (beta * x).sigmoid(), out=y)


def reference(x, beta):
    return x.double() * torch.sigmoid(beta * x.double())
