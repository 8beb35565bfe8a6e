"""Writing the files that the command reads."""

import json

import numpy as np


def write(name, data):
    with open(name, "wb") as file:
        file.write(data)


def save(name, array, how=np.save):
    with open(name, "wb") as file:
        how(file, array)


def safetensors(code="F32", **arrays):
    header, at = {"__metadata__": {"format": "pt"}}, 0
    for name, x in arrays.items():
        header[name] = {"dtype": code, "shape": x.shape, "data_offsets": [at, at + x.nbytes]}
        at += x.nbytes
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + b"".join(x.tobytes() for x in arrays.values())
