import numpy as np

from tests.differential.draw import case

TYPES = ("float32", "int8", "int16", "int32", "int64", "bool")


def operands(draw, dtype, count):
    shape, quantization = draw.shape(1, 3), draw.quantization(dtype)
    return [draw.input(shape, dtype, quantization) for _ in range(count)]


def copied(draw, x):
    return draw.operator("RESHAPE", x, list(x.shape))[0]


def shuffling(draw, like):
    """A subgraph that gives its inputs in another order."""
    order = draw.rng.permutation(len(like))
    return draw.builder.subgraph(lambda *inputs: [copied(draw, inputs[index]) for index in order], *like)


@case("IF", *TYPES)
def branches(draw, kind, dtype):
    draw.steps = 4
    condition, inputs = draw.input(draw.choice((), (1,)), "bool"), operands(draw, dtype, draw.integer(1, 4))
    graphs = {name: shuffling(draw, inputs) for name in ("then_subgraph_index", "else_subgraph_index")}
    return draw.operator(kind, condition, *inputs, **graphs)


@case("STABLEHLO_COMPOSITE", *TYPES)
def composite(draw, kind, dtype):
    inputs = operands(draw, dtype, draw.integer(1, 4))
    attributes = {"composite_attributes": b"\0\0\1\0\0$\1", "name": "test.shuffle"}
    return draw.operator(kind, *inputs, decomposition_subgraph_index=shuffling(draw, inputs), **attributes)


@case("WHILE", *TYPES)
def loop(draw, kind, dtype):
    draw.steps = 3
    carried = [draw.input((1,), "int32", None, -1, 6), *operands(draw, dtype, draw.integer(1, 4))]

    def body(count, first, *others):
        return [*draw.operator("SUB", count, [1]), *(copied(draw, x) for x in (*others, first))]

    condition = draw.builder.subgraph(lambda count, *_: draw.operator("GREATER", count, [0]), *carried)
    body = draw.builder.subgraph(body, *carried)
    return draw.operator(kind, *carried, cond_subgraph_index=condition, body_subgraph_index=body)


@case("VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE CALL_ONCE", *TYPES)
def delay_line(draw, kind, dtype):
    draw.steps = 4
    (x,) = operands(draw, dtype, 1)
    names = [
        {"shared_name": f"tap{index}", "container": draw.choice("", "delay")} for index in range(draw.integer(1, 3))
    ]

    def initialize():
        for name in names:
            start = draw.constant(x.shape, dtype, x.quantization)
            draw.operator("ASSIGN_VARIABLE", *draw.operator("VAR_HANDLE", **name), start)

    if kind != "READ_VARIABLE" or draw.flag():
        draw.operator("CALL_ONCE", init_subgraph_index=draw.builder.subgraph(initialize))
    taps = [x]
    for name in names:
        (handle,) = draw.operator("VAR_HANDLE", **name)
        taps += draw.operator("READ_VARIABLE", handle, dtype=dtype, shape=x.shape, quantization=x.quantization)
        draw.operator("ASSIGN_VARIABLE", handle, taps[-2])
    return taps[1:]


@case("HASHTABLE HASHTABLE_IMPORT HASHTABLE_FIND HASHTABLE_SIZE", "int64-string")
def tables(draw, kind, variant):
    """Numbers to words and back to numbers, so that no string crosses to the runtime."""
    draw.steps = 2

    def words(count):
        return draw.builder.constant(np.array([b"w" * draw.integer(0, 6) for _ in range(count)], object))

    def numbers(count):
        return draw.constant((count,), "int64", None, -3, 6)

    def table(index, key_dtype, value_dtype, keys, values):
        (handle,) = draw.operator("HASHTABLE", table_id=index, key_dtype=key_dtype, value_dtype=value_dtype)
        for count in draw.shape(1, 2, largest=8):
            draw.operator("HASHTABLE_IMPORT", handle, keys(count), values(count))
        return handle

    spelling, counting = table(1, "INT64", "STRING", numbers, words), table(7, "STRING", "INT64", words, numbers)
    spelt = draw.operator("HASHTABLE_FIND", spelling, draw.input(draw.shape(1, 3), "int64", None, -3, 6), words(1))
    sizes = [draw.operator("HASHTABLE_SIZE", handle)[0] for handle in (spelling, counting)]
    return [*draw.operator("HASHTABLE_FIND", counting, *spelt, numbers(1)), *sizes]
