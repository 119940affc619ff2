import json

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
    found = json.loads(sweepyard("predict", *words, "--", "--ranks", "100").stdout)
    assert found["point_to_point"] == {"messages": 12, "bytes": 4800}
    assert (found["seconds"], found["unknowns"], found["partial"]) == (None, [], False)
    assert "send(4*cells)" in found["formula"]


def test_the_users_own_build_is_read_too(sweepyard):
    sweepyard.write(FILES)
    shown = sweepyard(
        "predict", "campaign.yaml", "--ranks", "3", "--exact", "--", "-n", "10"
    ).stdout
    assert "Point to point: 4 messages, 160 bytes" in shown
    assert "# advance.c:8, MPI_Send\ncalls = 2 * (r != 0)" in shown


def test_source_that_does_not_compile_shows_the_compilers_message(sweepyard):
    sweepyard.write(FILES)
    refused = sweepyard("predict", "main.c", "advance.c", "--ranks", "2", status=2)
    assert "main.c:7:48: error: use of undeclared identifier 'STEPS'" in refused.stderr
