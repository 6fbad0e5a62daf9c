"""A board's log, written from the manual's description and with nothing of ours but the model's id."""

import zlib

from circletool.formats.board_log import model_id


def run_lines(model, layers, run=0, whole=(), target="unknown", status=0):
    """`layers` has the arrays by name. The model's inputs and outputs are printed whole too."""
    graph = model.main
    fields = [f"begin {target}"]
    for name, values in layers.items():
        index, data = [x.name for x in graph.tensors].index(name), values.tobytes()
        fields.append(f"sum {index} {len(data)} {zlib.crc32(data):08x}")
        if name in whole or graph.tensors[index] in (*graph.inputs, *graph.outputs):
            fields += [f"hex {index} {at} {data[at : at + 32].hex()}" for at in range(0, len(data), 32)]
    texts = [f"@ct1 {model_id(model):08x} {run} {each}" for each in fields + [f"end {status}"] * (status is not None)]
    return [f"{text} *{zlib.crc32(text.encode()):08x}" for text in texts]


def saved(folder, *runs):
    (path := folder / "board.log").write_text("".join(f"{line}\n" for lines in runs for line in lines))
    return path
