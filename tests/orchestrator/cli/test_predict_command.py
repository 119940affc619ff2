import json
from pathlib import Path

import pytest

from orchestrator.cli.predict import predict
from orchestrator.cli.predict_options import rank_counts, settings_in
from workers.errors import InputError

FILES = {
    "sizes.h": "extern struct Sizes { int cells, steps; } sizes;\nvoid advance(void);\n",
    "main.c": """
        #include <mpi.h>
        #include <stdlib.h>
        #include "sizes.h"
        struct Sizes sizes;
        int main(int argc, char **argv) {
            MPI_Init(&argc, &argv);
            sizes.cells = atoi(argv[2]), sizes.steps = STEPS;
            for (int step = 0; step < sizes.steps; step++) advance();
            MPI_Finalize();
        }
    """,
    "advance.c": """
        #include <mpi.h>
        #include "sizes.h"
        void advance(void) {
            static float edge[999];
            int rank, ranks;
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Comm_size(MPI_COMM_WORLD, &ranks);
            if (rank) MPI_Send(edge, sizes.cells, MPI_FLOAT, rank - 1, 0, MPI_COMM_WORLD);
            if (rank < ranks - 1) MPI_Recv(edge, 999, MPI_FLOAT, rank + 1, 0, MPI_COMM_WORLD, 0);
        }
    """,
    "campaign.yaml": """
        kind: sweep
        program:
          build: mpicc -DSTEPS=2 main.c advance.c -o app
          executable: app
    """,
}


def test_files_give_the_fields_that_scripts_rely_on(sweepyard):
    sweepyard.write(FILES)
    words = ("main.c", "advance.c", "--flags", "-DSTEPS=3", "--ranks", "5", "--json")
    words += ("--profile", "-n 7")
    found = json.loads(sweepyard("predict", *words, "--", "--ranks", "100").stdout)
    assert found["point_to_point"] == {"messages": 12, "bytes": 4800}
    assert (found["seconds"], found["unknowns"], found["partial"]) == (None, [], False)
    assert (found["confirmed"], found["runs"]) == (True, ["mpirun -n 2 program -n 7"])
    assert found["basis"] == {"counts": "derived", "seconds": None}
    assert "send(4*cells)" in found["formula"]


def test_the_users_own_build_is_read_too(sweepyard):
    sweepyard.write(FILES)
    shown = sweepyard(
        "predict", "campaign.yaml", "--ranks", "3", "--exact", "--no-confirm", "--", "-n", "10"
    ).stdout
    assert "Point to point: 4 messages, 160 bytes" in shown
    assert "onfirmed" not in shown
    assert "# advance.c:8, MPI_Send\ncalls = 2 * (r != 0)" in shown


def test_source_that_does_not_compile_shows_the_compilers_message(sweepyard):
    sweepyard.write(FILES)
    refused = sweepyard("predict", "main.c", "advance.c", "--ranks", "2", status=2)
    assert "main.c:7:48: error: use of undeclared identifier 'STEPS'" in refused.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"weak": 2}, "--weak: there is no argument 2"),
        ({"python": Path("main.c")}, "--python: main.c is not a .py file"),
        ({"html": Path("nowhere/page.html")}, "--html: there is no folder nowhere"),
        ({"timeout": "soon"}, "--timeout: "),
        ({"profile_ranks": "4"}, "--profile-ranks: there is no run to profile"),
    ],
)
def test_a_mistaken_option_is_named_before_any_file_is_read(options, complaint):
    with pytest.raises(InputError, match=complaint):
        predict("absent.c", ranks="2", **options)


def test_a_mistake_in_calibrates_options_names_no_file(sweepyard):
    refused = sweepyard("calibrate", "--ranks", "99999", status=2)
    assert refused.stderr.startswith("99999 ranks on ")


def test_numbers_are_read_as_they_are_typed():
    assert rank_counts("64, 8 1e3,", "--over") == [8, 64, 1000]
    assert settings_in(["share = 25%", "value=-1e3"]) == {"share": 0.25, "value": -1000}
    with pytest.raises(InputError, match="`1,024` could be one count or two"):
        rank_counts("512,1,024", "--over")
