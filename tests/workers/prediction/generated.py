"""A seeded generator of MPI programs, and their comparison with a traced run under SimGrid.

Work is `usleep`, which SimGrid simulates, so a run's time includes waiting for it and repeats. One
source file holds a batch of programs, and its last argument chooses among them.
"""

import random
from dataclasses import dataclass
from string import Template

from tests.workers.prediction.bench import predicted

PREAMBLE = """\
#include <getopt.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vector>
#include <mpi.h>
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { ROOM = 1 << 17 };
static double out[ROOM], in[ROOM], other[ROOM];
struct Settings { int n; double tolerance; int steps; };
"""

SETUP = """
int columns = 1;
for (int k = 1; k * k <= p; k++) if (p % k == 0) columns = k;
int x = rank % columns, y = rank / columns, rows = p / columns, since = 0;
int mine = n / p + (rank < n % p);
MPI_Comm row, column, half;
MPI_Comm_split(WORLD, y, x, &row);
MPI_Comm_split(WORLD, x, y, &column);
MPI_Comm_split(WORLD, rank % 2, -rank, &half);
std::vector<double> now(n), next($other_length), spare(n + 3);
"""

OPTIONS = [
    ("{n} {steps}", "n = atoi(argv[1]), steps = atoi(argv[2]);"),
    (
        "-s {steps} -n{n}",
        """for (int c; (c = getopt(argc, argv, "n:s:v")) != -1;)
            if (c == 'n') n = atoi(optarg); else if (c == 's') steps = strtol(optarg, 0, 10);""",
    ),
    (
        "--size={n} --steps {steps}",
        """static option table[] = {{"size", 1, 0, 'n'}, {"steps", 1, 0, 's'}, {}};
        for (int c; (c = getopt_long(argc, argv, "", table, 0)) != -1;)
            *(c == 'n' ? &n : &steps) = atoi(optarg);""",
    ),
    (
        "-n {n} -s {steps}",
        """struct { char letter[2]; int *value; } table[] = {{"n", &n}, {"s", &steps}};
        char letters[16] = "";
        for (int k = 0; k < 2; k++) strcat(letters, table[k].letter), strcat(letters, ":");
        for (int c; (c = getopt(argc, argv, letters)) != -1;)
            for (int k = 0; k < 2; k++)
                if (c == table[k].letter[0]) sscanf(optarg, "%d", table[k].value);""",
    ),
    (
        "-n {n} --steps={steps}",
        """struct Entry { const char *name; int *value; Entry *next; } *first = 0;
        auto add = [&](const char *name, int *value) {
            Entry *entry = new Entry{name, value, 0}, *last = first;
            while (last && last->next) last = last->next;
            (last ? last->next : first) = entry;
        };
        add("number", &n), add("steps", &steps);
        option *table = (option *)calloc(4, sizeof(option)), *end = table;
        for (Entry *each = first; each; each = each->next) *end++ = {each->name, 1, 0, *each->name};
        for (int c; (c = getopt_long(argc, argv, "n:", table, 0)) != -1;)
            for (Entry *each = first; each; each = each->next)
                if (c == *each->name) *each->value = atoi(optarg);""",
    ),
    (
        "steps={steps} n={n}",
        """for (int k = 1; k < argc; k++)
            if (!strncmp(argv[k], "n=", 2)) n = atoi(argv[k] + 2);
            else sscanf(argv[k], "steps=%d", &steps);""",
    ),
    (
        "{n} {steps}",
        """Settings given = {};
        if (rank == 0) given.n = atoi(argv[1]), given.steps = atoi(argv[2]);
        int lengths[] = {1, 1, 1};
        MPI_Aint starts[] = {0, offsetof(Settings, tolerance), offsetof(Settings, steps)};
        MPI_Datatype types[] = {MPI_INT, MPI_DOUBLE, MPI_INT}, type;
        MPI_Type_create_struct(3, lengths, starts, types, &type), MPI_Type_commit(&type);
        MPI_Bcast(&given, 1, type, 0, WORLD);
        n = given.n, steps = given.steps;""",
    ),
]

PHASES = [
    "usleep($work);",
    "if (rank == $root) usleep(20 * ($work));",
    "if (rank == step % p) usleep($work);",
    """MPI_Sendrecv(out, $size, MPI_DOUBLE, (rank + $few) % p, $tag, in, ROOM, MPI_DOUBLE,
        (rank + 4 * p - $few) % p, $tag, WORLD, IGNORE);""",
    """MPI_Request open[4];
    int left = rank ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < p ? rank + 1 : MPI_PROC_NULL;
    MPI_Irecv(in, ROOM, MPI_DOUBLE, left, $tag, WORLD, open);
    MPI_Irecv(other, ROOM, MPI_DOUBLE, right, $tag, WORLD, open + 1);
    MPI_Isend(out, $size, MPI_DOUBLE, left, $tag, WORLD, open + 2);
    MPI_Isend(out, $size, MPI_DOUBLE, right, $tag, WORLD, open + 3);
    usleep($work);
    MPI_Waitall(4, open, MPI_STATUSES_IGNORE);""",
    """for (int block = 0; block < $few; block++) {
        if (rank > 0) MPI_Recv(in, ROOM, MPI_DOUBLE, rank - 1, $tag, WORLD, IGNORE);
        usleep($work);
        if (rank < p - 1) $send(out, $size, MPI_DOUBLE, rank + 1, $tag, WORLD);
    }""",
    """if (x) MPI_Recv(in, ROOM, MPI_DOUBLE, rank - 1, $tag, WORLD, IGNORE);
    if (y) MPI_Recv(in, ROOM, MPI_DOUBLE, rank - columns, $tag, WORLD, IGNORE);
    usleep($work);
    if (x + 1 < columns) $send(out, $size, MPI_DOUBLE, rank + 1, $tag, WORLD);
    if (y + 1 < rows) $send(out, $size, MPI_DOUBLE, rank + columns, $tag, WORLD);""",
    """if (rank != $root) $send(out, $size, MPI_DOUBLE, $root, $tag, WORLD);
    else for (int from = 0; from < p; from++)
        if (from != rank) MPI_Recv(in, ROOM, MPI_DOUBLE, from, $tag, WORLD, IGNORE);""",
    """for (int mask = 1; mask < p; mask <<= 1) {
        if (rank & mask) { $send(out, $size, MPI_DOUBLE, rank - mask, $tag, WORLD); break; }
        if (rank + mask < p) MPI_Recv(in, ROOM, MPI_DOUBLE, rank + mask, $tag, WORLD, IGNORE);
    }""",
    """MPI_Datatype strided;
    MPI_Type_vector($size, 2, 3, MPI_FLOAT, &strided), MPI_Type_commit(&strided);
    MPI_Sendrecv(out, $few, strided, (rank + 1) % p, $tag, in, 2 * ROOM, MPI_FLOAT,
        (rank + p - 1) % p, $tag, WORLD, IGNORE);
    MPI_Type_free(&strided);""",
    """MPI_Sendrecv(now.data(), now.size(), MPI_DOUBLE, (rank + 1) % p, $tag, in, ROOM, MPI_DOUBLE,
        (rank + p - 1) % p, $tag, WORLD, IGNORE);
    $swap;""",
    """int length = $size, theirs = 0, partner = (rank ^ 1) < p ? rank ^ 1 : rank;
    MPI_Sendrecv(&length, 1, MPI_INT, partner, $tag, &theirs, 1, MPI_INT, partner, $tag, WORLD,
        IGNORE);
    MPI_Sendrecv(out, theirs, MPI_DOUBLE, partner, $tag, in, length, MPI_DOUBLE, partner, $tag,
        WORLD, IGNORE);""",
    "MPI_Allreduce(out, in, $even, MPI_DOUBLE, MPI_SUM, $comm);",
    "MPI_Reduce(out, in, $even, MPI_DOUBLE, MPI_MAX, 0, $comm);",
    "MPI_Bcast(in, $even, MPI_DOUBLE, 0, $comm);",
    "MPI_Bcast(in, $even, MPI_DOUBLE, step % p, WORLD);",
    "MPI_Allgather(out, $even, MPI_FLOAT, in, $even, MPI_FLOAT, $comm);",
    "MPI_Alltoall(out, $even, MPI_FLOAT, in, $even, MPI_FLOAT, $comm);",
    "MPI_Barrier($comm);",
    """int counts[64], starts[64];
    for (int k = 0; k < p; k++) counts[k] = n / p + (k < n % p), starts[k] = k * (n / p + 1);
    MPI_Gatherv(out, mine, MPI_DOUBLE, in, counts, starts, MPI_DOUBLE, $root, WORLD);""",
    """MPI_Request open;
    MPI_Iallreduce(out, in, $even, MPI_DOUBLE, MPI_SUM, $comm, &open);
    usleep($work);
    MPI_Wait(&open, IGNORE);""",
]

CHOICES = {
    "work": ["n", "40", "mine + 1", "10 * (rank + 1)", "step + 5", "rank % 3 ? 5 : n"],
    "size": ["1", "n", "mine + 1", "n / columns", "n + rank", "n + step", "n / (1 + step % 3)"],
    "even": ["1", "n", "n / p + 1", "step + 1"],
    "few": ["1", "2", "3"],
    "root": ["0", "p - 1", "p / 2"],
    "comm": ["WORLD", "WORLD", "row", "column", "half"],
    "send": ["MPI_Send", "MPI_Send", "MPI_Ssend"],
    "other_length": ["n", "n / 2 + 1"],
    "swap": ["now.swap(next)", "std::swap(now, next)", "now.swap(next), next.swap(spare)"],
}
GUARDS = [
    *["true"] * 6,
    *["step % 7 == 0", "(step + 1) % 25 == 0", "step % 2", "step < steps / 3", "step == steps - 1"],
    "++since >= 9 && !(since = 0)",
]
LOOPS = [
    "for (int step = 0; step < steps; step++)",
    "for (int step = 1; step <= steps; step++)",
    "for (int step = steps - 1; step >= 0; step--)",
    "for (int step = 0; step != 2 * steps; step += 2)",
]


@dataclass(frozen=True)
class Generated:
    seed: int
    text: str
    ranks: int
    arguments: str
    usage: str
    """Its arguments, with places for `n` and `steps`."""


def generate(seed):
    rng = random.Random(seed)

    def filled(text, tag=0):
        choices = {name: rng.choice(each) for name, each in CHOICES.items()}
        for name in ("work", "size", "even", "root"):
            choices[name] = f"({choices[name]})"
        return Template(text).substitute(choices, tag=tag)

    words, parsing = rng.choice(OPTIONS)
    phases = (
        f"if ({rng.choice(GUARDS)}) {{\n{filled(rng.choice(PHASES), tag)}\n}}"
        for tag in range(rng.randint(1, 4))
    )
    lines = [
        f"__attribute__((noinline)) void program{seed}(int argc, char **argv, int rank, int p) {{",
        *("int n = 0, steps = 0;", parsing, filled(SETUP), rng.choice(LOOPS), "{", *phases, "}}\n"),
    ]
    arguments = words.format(n=rng.choice([7, 50, 333, 2000, 9000]), steps=rng.randint(3, 60))
    return Generated(seed, "\n".join(lines), rng.randint(2, 13), f"{arguments} {seed}", words)


def source_of(programs):
    cases = (f"case {e.seed}: program{e.seed}(argc - 1, argv, rank, p); break;" for e in programs)
    main = [
        "int main(int argc, char **argv) {\nint rank, p;\nMPI_Init(&argc, &argv);",
        "MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &p);",
        *("switch (atoi(argv[argc - 1])) {", *cases, "}\nMPI_Finalize();\n}\n"),
    ]
    return "\n".join([PREAMBLE, *(each.text for each in programs), *main])


def read_batch(bench, seeds, folder):
    """Return the programs, and the one subject that holds them all."""
    programs = [generate(seed) for seed in seeds]
    file = folder / f"generated{programs[0].seed}.cpp"
    file.write_text(source_of(programs))
    return programs, bench.read(file)


def compare(subject, program, platform):
    """Return whether the counts are `exact`, `open` or `wrong`, and the time's relative error."""
    prediction = subject.predict(program.ranks, program.arguments, platform, formulas=True)
    counted = subject.trace(program.ranks, program.arguments)
    if prediction.gaps or any(each.in_messages for each in prediction.unknowns):
        return "open", None
    traced = {name: (calls, counted.sums[name]) for name, calls in counted.calls.items()}
    error = prediction.seconds and prediction.seconds / counted.seconds[0] - 1
    return "exact" if predicted(prediction) == traced else "wrong", error
