"""What a user might write. Pickles and stored commands name these, so they must stay here."""

import numpy as np

from workbench import Tensor, nn, ops
from workbench.ops import operations as P


class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        self.bias = Tensor([0.5, -1.0, 2.0, 0.25])
        self.add = P.Add()
        self.layers = [P.CeLU(1.5), nn.LeakyReLU(0.3), ops.tanh, nn.Softmax(0)]

    def construct(self, x):
        x = self.add(x, self.bias)
        for layer in self.layers:
            x = layer(x)
        return x


def block(x, y):
    return ops.relu(x * y - x)


def relu(x):
    return np.maximum(x, 0)


def textbook_celu(x):
    with np.errstate(all="ignore"):
        return np.where(x > 0, x, np.exp(x) - 1)


def half_leaky_relu(x):
    return np.where(x > 0, x, x / 2)


def length_dependent_relu(x):
    return relu(x) * (2 if x.size < 100 else 1)
