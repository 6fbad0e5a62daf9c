"""Random graphs of several operators, with nested branches, loops and calls.

Their tensors are shared, unused, repeated among the outputs, constant, or handed on from an input, because the runtimes
manage memory differently for each of these.
"""

import numpy as np

from tests.differential.draw import Draw

TYPES = ("float32", "int8", "int16", "int32")
SHAPE = (1, 3, 4, 2)
_LONGEST_LOOP = 3


def draw_graph(dtype, seed):
    """The model, and the input arrays of each step."""
    draw = Draw(np.random.default_rng([TYPES.index(dtype), seed]))
    graph = _Graph(draw, dtype)
    inputs = [draw.input(SHAPE, dtype, graph.quantization) for _ in range(draw.integer(1, 3))]
    count = draw.input((1,), "int32", None, 0, _LONGEST_LOOP)
    outputs = graph.outputs(count, inputs, draw.integer(1, 3), depth=2)
    return draw.builder.build(*outputs), [[feed() for feed in draw.feeds] for _ in range(4)]


class _Graph:
    """Every value has one type, so that any can go anywhere. `count` steers the branches and the loops."""

    def __init__(self, draw, dtype):
        self.draw, self.dtype, self.quantization = draw, dtype, draw.quantization(dtype, 4, 16)
        self.result = {"quantization": self.quantization} if self.quantization else {}

    def outputs(self, count, inputs, wanted, depth):
        draw, values = self.draw, list(inputs)
        for _ in range(draw.integer(0 if depth < 2 else 2, 4)):
            if depth and draw.integer(0, 2) == 0:
                call = draw.choice(self.branch, self.branch, self.loop, self.loop, self.composite)
                values += call(count, [draw.choice(*values) for _ in range(draw.integer(1, 3))], depth - 1)
            else:
                values.append(self.layer(self.operand(values), self.operand(values)))
        outputs = [draw.choice(*values[-3:]) for _ in range(wanted)]
        if depth < 2 and draw.integer(0, 7) == 0:
            outputs[0] = self.constant()
        return outputs

    def constant(self):
        return self.draw.constant(SHAPE, self.dtype, self.quantization)

    def operand(self, values):
        return self.constant() if self.draw.integer(0, 5) == 0 else self.draw.choice(*values)

    def one(self, kind, *inputs, **options):
        return self.draw.operator(kind, *inputs, **options)[0]

    def layer(self, a, b):
        one, result = self.one, self.result
        layers = [
            lambda: one(self.draw.choice("ADD", "SUB"), a, b, **result),
            lambda: one(self.draw.choice("MAXIMUM", "MINIMUM"), a, b),
            lambda: one("RESHAPE", a, list(SHAPE)),
            lambda: one("RESHAPE", one("TRANSPOSE" if self.dtype != "int32" else "RESHAPE", a, order), list(SHAPE)),
            lambda: one("SLICE", one("CONCATENATION", a, b, axis=1), [0, 1, 0, 0], list(SHAPE)),
        ]
        order = [0, 2, 1, 3] if self.dtype != "int32" else [-1]
        if self.dtype != "int32":
            pool = self.draw.choice("AVERAGE_POOL_2D", "MAX_POOL_2D")
            layers += [
                lambda: one(pool, a, filter_height=2, filter_width=2, padding="SAME"),
                lambda: one("RELU", a, **result),
                lambda: self.convolution(a),
            ]
        return self.draw.choice(*layers)()

    def convolution(self, x):
        draw, shape = self.draw, (2, 3, 3, 2)
        if self.quantization is None:
            weights, bias = draw.constant(shape, "float32", None, -0.2, 0.2), draw.constant((2,), "float32")
        else:
            scaled = type(self.quantization)
            weights = draw.constant(shape, "int8", scaled(0.002), -127, 127)
            bias = draw.constant(
                (2,), "int32" if self.dtype == "int8" else "int64", scaled(0.002 * x.quantization.scale)
            )
        return self.one("CONV_2D", x, weights, bias, padding="SAME", **self.result)

    def callee(self, count, arguments, wanted, depth):
        return self.draw.builder.subgraph(lambda n, *xs: self.outputs(n, xs, wanted, depth), count, *arguments)

    def branch(self, count, arguments, depth):
        wanted = self.draw.integer(1, 3)
        graphs = {f"{side}_subgraph_index": self.callee(count, arguments, wanted, depth) for side in ("then", "else")}
        return self.draw.operator("IF", self.one("GREATER", count, [1]), count, *arguments, **graphs)

    def composite(self, count, arguments, depth):
        graph = self.callee(count, arguments, self.draw.integer(1, 3), depth)
        names = {"composite_attributes": b"\0\0\1\0\0$\1", "name": "test.graph"}
        return self.draw.operator("STABLEHLO_COMPOSITE", count, *arguments, decomposition_subgraph_index=graph, **names)

    def loop(self, count, arguments, depth):
        def body(left, *carried):
            return [self.one("SUB", left, [1]), *self.outputs(left, carried, len(carried), depth)]

        subgraph, carried = self.draw.builder.subgraph, (count, *arguments)
        goes_on = subgraph(lambda left, *_: self.one("GREATER", left, [0]), *carried)
        graphs = {"cond_subgraph_index": goes_on, "body_subgraph_index": subgraph(body, *carried)}
        return self.draw.operator("WHILE", *carried, **graphs)[1:]
