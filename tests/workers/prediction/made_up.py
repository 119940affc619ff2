"""Platforms whose round numbers give the right answers by hand."""

import math

from workers.prediction.timing.platform import FORMAT, Curve, Network, Platform, Processor, Stride

LATENCY, BYTE = 1e-5, 1e-9
SIZES = (8, 1024, 1 << 20)


def curve(latencies, flows):
    return Curve(SIZES, tuple(latencies * LATENCY + flows * BYTE * size for size in SIZES))


ONE_WAY, GAP, FREE = curve(1, 1), curve(0, 1), curve(0, 0)


def network(ranks, backbone=math.inf, node=math.inf, **collectives):
    """The backbone carries so many messages at full speed. A node of so many ranks has one link
    to the others, which are three times as far."""
    tree = curve(math.log2(ranks), math.log2(ranks))
    curves = dict.fromkeys(("Bcast", "Allreduce", "Comm_split", "Comm_dup"), tree)
    curves |= {f"to rank {k}": curve(1 if k < node else 3, 1) for k in range(1, ranks)}
    far, crowd = 1 if ranks <= node else 3, max(ranks / backbone, 1)
    curves |= {"first use": FREE, "far pair": curve(far, 1), "far gap": GAP}
    curves["near exchange"] = curve(1, crowd)
    curves["far exchange"] = curve(far, crowd if ranks <= node else node)
    return Network(ranks, curves | {name: cost(ranks) for name, cost in collectives.items()})


def processor():
    """Every line beyond a cache of 1 MiB costs 10 ns, or 50 if each is on a page of its own."""
    names = ("issue", "flop", "load", "store", "division", "function", "remainder", "branch")
    operations = dict.fromkeys(names, 1e-10) | {"latency": 1e-9, "vector": 1, "page": 0}
    near, far = Curve((1 << 20, 2 << 20), (0, 1e-8)), Curve((1 << 15, 1 << 16), (0, 5e-8))
    is_far = (Stride.PAGES, Stride.ALIGNED)
    memory = {
        f"{use} {s}": far if s in is_far else near for use in ("read", "update") for s in Stride
    }
    return Processor(1, operations, memory)


def platform(**shape):
    messages = dict.fromkeys(("early", "probe", "to itself"), FREE)
    return Platform(
        name="made up",
        simulated=True,
        library="",
        compiler="",
        launch=0,
        messages=messages | dict.fromkeys(("pair", "late", "both ways"), ONE_WAY) | {"gap": GAP},
        eager=1 << 16,
        networks=tuple(network(ranks, **shape) for ranks in (2, 4, 8)),
        processors=(processor(),),
        format=FORMAT,
        ranks_per_node=1,
    )


PLATFORM = platform()
