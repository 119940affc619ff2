/* Second order in space (van Leer's limiter) and in time (Heun), between reflecting walls. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shock.h"

static const double COURANT = 0.4;

double stable_step(const Tube *tube) {
    double fastest = 0;
    for (int i = 0; i < tube->cells; i++) {
        Primitive gas = to_primitive(tube->state[i]);
        fastest = fmax(fastest, fabs(gas.velocity) + sound_speed(gas));
    }
    return COURANT * tube->width / fastest;
}

static void reflect_at_walls(Tube *tube) {
    for (int i = 0; i < GHOSTS; i++) {
        tube->state[-1 - i] = tube->state[i];
        tube->state[-1 - i].momentum *= -1;
        tube->state[tube->cells + i] = tube->state[tube->cells - 1 - i];
        tube->state[tube->cells + i].momentum *= -1;
    }
}

/* A cell's value at one face: `side` is -1 for its left and +1 for its right. */
static double limited(double before, double here, double after, int side) {
    double behind = here - before, ahead = after - here;
    return behind * ahead > 0 ? here + side * behind * ahead / (behind + ahead) : here;
}

static Primitive at_face(const Primitive *gas, int side) {
    return (Primitive){limited(gas[-1].density, gas->density, gas[1].density, side),
                       limited(gas[-1].velocity, gas->velocity, gas[1].velocity, side),
                       limited(gas[-1].pressure, gas->pressure, gas[1].pressure, side)};
}

static void euler_step(Tube *tube, Primitive *gas, double step) {
    reflect_at_walls(tube);
    for (int i = -GHOSTS; i < tube->cells + GHOSTS; i++) gas[i] = to_primitive(tube->state[i]);
    Conserved in = riemann_flux(at_face(&gas[-1], +1), at_face(&gas[0], -1));
    for (int i = 0; i < tube->cells; i++) {
        Conserved out = riemann_flux(at_face(&gas[i], +1), at_face(&gas[i + 1], -1));
        tube->state[i].mass += step * (in.mass - out.mass) / tube->width;
        tube->state[i].momentum += step * (in.momentum - out.momentum) / tube->width;
        tube->state[i].energy += step * (in.energy - out.energy) / tube->width;
        in = out;
    }
}

void advance(Tube *tube, double step) {
    Conserved *start = malloc(tube->cells * sizeof *start);
    Primitive *gas = malloc((tube->cells + 2 * GHOSTS) * sizeof *gas);
    if (!start || !gas) abort();
    memcpy(start, tube->state, tube->cells * sizeof *start);
    euler_step(tube, gas + GHOSTS, step);
    euler_step(tube, gas + GHOSTS, step);
    for (int i = 0; i < tube->cells; i++) {
        tube->state[i].mass = 0.5 * (start[i].mass + tube->state[i].mass);
        tube->state[i].momentum = 0.5 * (start[i].momentum + tube->state[i].momentum);
        tube->state[i].energy = 0.5 * (start[i].energy + tube->state[i].energy);
    }
    free(gas);
    free(start);
}
