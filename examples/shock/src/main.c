/*     shock PROBLEM CELLS [PROFILE]
 *
 * PROBLEM is `sod` (Sod's shock tube) or `blast` (Woodward and Colella's colliding blast waves).
 * PROFILE is a file for the final density, velocity and pressure along the tube.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "shock.h"

typedef struct {
    const char *name;
    double end_time;
    Primitive (*initial)(double position);
} Problem;

static Primitive sod(double position) {
    return position < 0.5 ? (Primitive){1, 0, 1} : (Primitive){0.125, 0, 0.1};
}

static Primitive blast(double position) {
    return (Primitive){1, 0, position < 0.1 ? 1000 : position < 0.9 ? 0.01 : 100};
}

static const Problem *find_problem(const char *name) {
    static const Problem problems[] = {{"sod", 0.2, sod}, {"blast", 0.038, blast}};
    for (size_t i = 0; i < sizeof problems / sizeof *problems; i++)
        if (strcmp(name, problems[i].name) == 0) return &problems[i];
    return NULL;
}

static int write_profile(const Tube *tube, const char *path) {
    FILE *file = fopen(path, "w");
    if (!file) return 0;
    fprintf(file, "position density velocity pressure\n");
    for (int i = 0; i < tube->cells; i++) {
        Primitive gas = to_primitive(tube->state[i]);
        fprintf(file, "%.5f %.6e %.6e %.6e\n", (i + 0.5) * tube->width, gas.density, gas.velocity,
                gas.pressure);
    }
    return fclose(file) == 0;
}

int main(int count, char **arguments) {
    const Problem *problem = count == 3 || count == 4 ? find_problem(arguments[1]) : NULL;
    int cells = problem ? atoi(arguments[2]) : 0;
    Conserved *storage = cells >= GHOSTS ? calloc(cells + 2 * GHOSTS, sizeof *storage) : NULL;
    if (!storage) {
        fprintf(stderr, "usage: shock sod|blast CELLS [PROFILE]\n");
        return 2;
    }
    Tube tube = {cells, 1.0 / cells, storage + GHOSTS};
    for (int i = 0; i < cells; i++)
        tube.state[i] = to_conserved(problem->initial((i + 0.5) * tube.width));

    clock_t began = clock();
    double time = 0;
    int steps = 0;
    for (; time < problem->end_time; steps++) {
        double step = fmin(stable_step(&tube), problem->end_time - time);
        advance(&tube, step);
        time += step;
    }
    double seconds = (double)(clock() - began) / CLOCKS_PER_SEC;

    Conserved sum = totals(&tube);
    printf("%s on %d cells, %d steps\n", problem->name, cells, steps);
    printf("simulated time = %.4f\n", time);
    printf("mass = %.6e\nmomentum = %.6e\nenergy = %.6e\n", sum.mass, sum.momentum, sum.energy);
    printf("peak density = %.6e\n", peak_density(&tube));
    printf("wall time = %.3f s (%.3g cell updates/s)\n", seconds, (double)cells * steps / seconds);
    if (count == 4 && !write_profile(&tube, arguments[3])) {
        perror(arguments[3]);
        return 1;
    }
    free(storage);
    return 0;
}
