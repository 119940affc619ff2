/* The ideal gas. */
#include <math.h>

#include "shock.h"

Conserved to_conserved(Primitive gas) {
    double momentum = gas.density * gas.velocity;
    double energy = gas.pressure / (GAMMA - 1) + 0.5 * momentum * gas.velocity;
    return (Conserved){gas.density, momentum, energy};
}

Primitive to_primitive(Conserved amounts) {
    double velocity = amounts.momentum / amounts.mass;
    double pressure = (GAMMA - 1) * (amounts.energy - 0.5 * amounts.momentum * velocity);
    return (Primitive){amounts.mass, velocity, pressure};
}

double sound_speed(Primitive gas) {
    return sqrt(GAMMA * gas.pressure / gas.density);
}
