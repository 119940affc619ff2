/* Sums over the tube. The walls let no mass or energy out, so those two should stay as they began. */
#include <math.h>

#include "shock.h"

Conserved totals(const Tube *tube) {
    Conserved sum = {0, 0, 0};
    for (int i = 0; i < tube->cells; i++) {
        sum.mass += tube->state[i].mass * tube->width;
        sum.momentum += tube->state[i].momentum * tube->width;
        sum.energy += tube->state[i].energy * tube->width;
    }
    return sum;
}

double peak_density(const Tube *tube) {
    double peak = 0;
    for (int i = 0; i < tube->cells; i++) peak = fmax(peak, tube->state[i].mass);
    return peak;
}
