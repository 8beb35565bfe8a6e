"""A kernel's parameters. Their types come from the compiler, and their names from the source.

PTX says only how large a parameter is, and an `extern "C"` name says nothing. So we include a
template that turns the kernel's type into a list of numbers, and read them in its mangled name.
"""

import re
from dataclasses import dataclass

import numpy as np

from workbench.ir import dtypes
from workbench.ir.dtypes import DType

# Three numbers for each parameter: whether it is a pointer, and the kind and size of the value, or
# of what it points to. The kinds are NumPy's letters, with B for bfloat16 and e for an enum.
PROBE = """
struct __half; struct __nv_bfloat16;
namespace wb_probe {
template <int... N> struct List {};
template <class T, class = void> struct Size { enum { value = 0 }; };
template <class T> struct Size<T, decltype(void(sizeof(T)))> {
  enum { value = sizeof(T) };
};
template <class T> struct Kind { enum { value = __is_enum(T) ? 'e' : 'V' }; };
template <class T, int N> struct Kind<T[N]> : Kind<T> {};
template <class T, int N> struct Size<T[N], void> : Size<T> {};
#define WB_KIND(T, K) template <> struct Kind<T> { enum { value = K }; };
WB_KIND(bool, 'b') WB_KIND(float, 'f') WB_KIND(double, 'f') WB_KIND(::__half, 'f')
WB_KIND(::__nv_bfloat16, 'B') WB_KIND(char, 'i') WB_KIND(signed char, 'i') WB_KIND(short, 'i')
WB_KIND(int, 'i') WB_KIND(long, 'i') WB_KIND(long long, 'i') WB_KIND(unsigned char, 'u')
WB_KIND(unsigned short, 'u') WB_KIND(unsigned, 'u') WB_KIND(unsigned long, 'u')
WB_KIND(unsigned long long, 'u')
template <class T, int P> struct Value { using type = List<P, Kind<T>::value, Size<T>::value>; };
template <class T, int P> struct Value<const T, P> : Value<T, P> {};
template <class T, int P> struct Value<volatile T, P> : Value<T, P> {};
template <class T, int P> struct Value<const volatile T, P> : Value<T, P> {};
template <class T> struct Parameter : Value<T, 0> {};
template <class T> struct Parameter<T*> : Value<T, 1> {};
template <class... L> struct Join { using type = List<>; };
template <class L> struct Join<L> { using type = L; };
template <int... A, int... B, class... L>
struct Join<List<A...>, List<B...>, L...> : Join<List<A..., B...>, L...> {};
template <class... P>
__device__ typename Join<typename Parameter<P>::type...>::type wb_list(void (*)(P...));
template <class L> __device__ char wb_named;
}
"""


@dataclass(frozen=True)
class Parameter:
    name: str
    is_pointer: bool
    dtype: DType | None  # of the value, or of what it points to; None for a struct or for void
    size: int  # of the same


def probe_of(name: str) -> str:
    """The expression whose mangled name `parameters` reads."""
    return f"&wb_probe::wb_named<decltype(wb_probe::wb_list({name}))>"


def parameters(mangled_probe: str, source: str, name: str) -> tuple[Parameter, ...]:
    numbers = [int(number) for number in re.findall(r"Li(\d+)E", mangled_probe)]
    triples = list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))
    return tuple(
        Parameter(each, bool(is_pointer), _dtype(chr(kind), size), size)
        for each, (is_pointer, kind, size) in zip(
            _names(source, name, len(triples)), triples, strict=True
        )
    )


def _dtype(kind: str, size: int) -> DType | None:
    if kind == "V" or size == 0:
        return None
    return dtypes.bfloat16 if kind == "B" else np.dtype(f"{kind.replace('e', 'i')}{size}")


def _names(source: str, name: str, count: int) -> list[str]:
    """They are for messages only, so a list that a macro hides is just numbered."""
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", source, flags=re.DOTALL)
    bare = re.escape(name.partition("<")[0].rpartition("::")[2].strip())
    names = [""] * count
    pattern = rf"__global__[^;{{]*?\b{bare}\s*(?:<[^;{{()]*>\s*)?\(([^;{{]*)\)[^;{{()]*\{{"
    for found in re.finditer(pattern, code):
        text, changed = found[1], 1
        while changed:  # brackets may hold commas
            text, changed = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]", " ", text)
        declarations = [each.partition("=")[0] for each in text.split(",")]
        if len(declarations) == count:
            names = [
                (re.findall(r"(?<=[\s*&])(\w+)\s*$", d.strip()) or [""])[0] for d in declarations
            ]
    return [each or f"argument {index + 1}" for index, each in enumerate(names)]
