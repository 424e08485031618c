"""The sum of squares of each row."""

import triton
import triton.language as tl

from ck_matrix.backends.triton.contract import Expected, Input, Launch, Output, Trial


@triton.jit
def squares(x, stride, columns, result, WIDTH: tl.constexpr):
    row, index = tl.program_id(0), tl.arange(0, WIDTH)
    values = tl.load(x + row * stride + index, index < columns, other=0.0).to(result.dtype.element_ty)
    tl.store(result + row, tl.sum(values * values))


def trial(setup):
    rows, columns, number = setup.sizes["rows"], setup.sizes["columns"], setup.attributes["number"]
    x = Input("x", number["stored"], (rows, columns), pitched=True)
    result = Output("result", number["wide"], (rows,))

    def reference(values):
        right = (values[x] ** 2).sum(axis=1)
        return {result: Expected(right, 0 if result.dtype == "int32" else 1e-5 * right)}

    arguments = [x, x.strides[0], columns, result, setup.params["width"]]
    return Trial([Launch(squares, (rows,), arguments, {"num_warps": 1, "waves_per_eu": 1})], reference)
