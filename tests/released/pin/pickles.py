"""Pickled objects, each with what it gives.

Each is pickled by itself, inside a file of plain Python and NumPy values, so that one which no
longer opens fails one test.
"""

import inspect
import pickle

import numpy as np

import workbench as wb
from tests.released import own
from tests.released.results import as_arrays
from workbench import Tensor, nn, ops
from workbench.ops import operations as P

# No sum or row of these cancels much, so a few ULP is a fair tolerance.
X = np.float32([[-2.5, -0.625, 0.375, 7.0], [1.25, -4.0, 0.875, 6.5]])
Y = np.float32([[1.5, 0.75, 0.375, 2.0], [1.375, 3.0, 0.25, 1.125]])
ROW = np.float32([0.5, 1.5, 2.0, 0.25])

# By the name of the parameter. Any other is X if it comes first, and Y if not.
ARGUMENTS = {
    "alpha": 1.5,
    "approximate": "tanh",
    "atol": 0.25,
    "axis": 0,
    "begin_norm_axis": -1,
    "begin_params_axis": -1,
    "beta": ROW / 8,
    "bias": ROW / 8,
    "channel": 4,
    "condition": X > 0,
    "dim": 0,
    "dtype": "float16",
    "eps": 0.125,
    "epsilon": 0.125,
    "equal_nan": True,
    "gamma": ROW,
    "keep_dims": True,
    "keepdim": True,
    "keepdims": True,
    "lambd": 0.75,
    "normalized_shape": (4,),
    "rtol": 0.5,
    "shape": (4, 2),
    "w": ROW.tolist(),
    "weight": ROW,
}

EXPRESSIONS = """
    t + 2; 2 + t; t - 2; 2 - t; t * 3; 3 * t; t / 3; 3 / t; t ** 2; 2 ** t; -t; abs(-t); t + t;
    t < 1.5; t <= 1.5; t > 1.5; t >= 1.5; t == 1.5; t != 1.5; np.ones(4, np.float32) + t;
    t.abs(); t.square(); t.sqrt(); t.rsqrt(); t.pow(3); t.exp(); t.log(); t.sigmoid(); t.tanh();
    t.astype(dtype="float16"); t.reshape(4, 2); t.reshape((-1,)); t.sum(); t.mean();
    t.sum(axis=0, keepdims=True); t.mean(axis=0, keep_dims=True); t.amax(axis=0, keepdims=True);
    t.amin(axis=0, keepdims=True); t[1]; t[:, ::2]; t[0, 0].item(); t.tolist(); t.asnumpy();
    np.asarray(t); len(t); [row.tolist() for row in t]; float(t[0, 0]); int(t[0, 0]);
    bool(t[0, 0]); f"{t[0, 0]:.2f}"; t in {t}; t.ndim; t.size; list(t.shape)
"""


def dumps(thing):
    return pickle.dumps(thing, protocol=4)


def tensors():
    dtypes = [getattr(wb.dtype, name) for name in wb.dtype.__all__]
    arrays = {dtype.name: np.abs(X).astype(dtype) for dtype in dtypes}
    arrays |= {"0-d": np.array(1.5, np.float32), "empty": np.zeros((0, 3), np.float16)}
    arrays |= {"transposed": X.T, "special": np.float32([np.nan, -np.inf, -0.0, 1e-45])}
    return {
        name: {"pickle": dumps(Tensor.from_numpy(array)), "values": array}
        for name, array in arrays.items()
    }


def arguments_of(function):
    names = inspect.signature(function).parameters
    return {name: ARGUMENTS.get(name, Y if k else X) for k, name in enumerate(names)}


def made(cls):
    """An object of the class, with no attribute at its default."""
    attributes = {k: v for k, v in arguments_of(cls).items() if k in ARGUMENTS}
    return nn.GELU(False) if cls is nn.GELU else cls(**attributes)


def full_layer_norm():
    layer = nn.LayerNorm((2, 4), 0, 0, epsilon=0.125)
    layer.gamma, layer.beta = Tensor(Y), Tensor(Y / 64)
    return layer


def callables():
    """`ops.grad` and `ops.value_and_grad` are no operators, and pickle under a private path."""
    functions = [name for name in ops.functional.__all__ if not name.endswith("grad")]
    things = {f"ops.{name}": getattr(ops, name) for name in functions}
    things |= {f"P.{name}": made(getattr(P, name)) for name in P.__all__}
    things |= {f"nn.{name}": made(getattr(nn, name)) for name in nn.__all__ if name != "Cell"}
    return things | {
        "nn.LayerNorm with gamma and beta": full_layer_norm(),
        "nn.PReLU with a Tensor": nn.PReLU(4, Tensor(ROW)),
        "a Cell of a user's": own.Network(),
    }


def called(name, thing):
    method = "construct" if isinstance(thing, nn.Cell) else "__call__"
    arguments = arguments_of(thing if inspect.isfunction(thing) else getattr(thing, method))
    first = next(iter(arguments))
    if name.lower().endswith("addn"):
        arguments[first] = [X, Y, Y]
    if name.lower().endswith(("sqrt", "log", "log1p", "pow")):
        arguments[first] = np.abs(X)
    attributes = {k: v for k, v in vars(thing).items() if isinstance(v, int | float | tuple | list)}
    return {
        "pickle": dumps(thing),
        "attributes": {} if isinstance(thing, own.Network) else attributes,
        "arguments": arguments,
        "results": as_arrays(thing(**arguments)),
    }


def differentiated(operation, *arguments):
    results = as_arrays(operation(own.block)(*map(Tensor, arguments)))
    return {"pickle": dumps(operation), "arguments": arguments, "results": results}


def evaluated(expression):
    result = eval(expression, {"np": np, "t": Tensor(Y)})
    return {"t": Y, "is a Tensor": isinstance(result, Tensor), "results": as_arrays(result)}


def files():
    return {
        "tensors.pickle": tensors(),
        "callables.pickle": {name: called(name, thing) for name, thing in callables().items()},
        "gradients.pickle": {
            "first": differentiated(ops.GradOperation(), X, Y),
            "all, with sens": differentiated(ops.GradOperation(True, sens_param=True), X, Y, Y),
        },
        "expressions.pickle": {x.strip(): evaluated(x.strip()) for x in EXPRESSIONS.split(";")},
    }
