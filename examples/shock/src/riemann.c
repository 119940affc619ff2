/* The flux between two states, by the HLLC approximate Riemann solver. */
#include <math.h>

#include "shock.h"

static Conserved physical_flux(Primitive gas, Conserved amounts) {
    return (Conserved){amounts.momentum, amounts.momentum * gas.velocity + gas.pressure,
                       (amounts.energy + gas.pressure) * gas.velocity};
}

/* The flux between one side's outer wave and the contact. */
static Conserved star_flux(Primitive gas, double wave, double contact) {
    Conserved amounts = to_conserved(gas);
    Conserved flux = physical_flux(gas, amounts);
    double swept = gas.density * (wave - gas.velocity);
    double mass = swept / (wave - contact);
    double work = (contact - gas.velocity) * (contact + gas.pressure / swept);
    flux.mass += wave * (mass - amounts.mass);
    flux.momentum += wave * (mass * contact - amounts.momentum);
    flux.energy += wave * (mass * (amounts.energy / gas.density + work) - amounts.energy);
    return flux;
}

Conserved riemann_flux(Primitive left, Primitive right) {
    double left_sound = sound_speed(left), right_sound = sound_speed(right);
    double slowest = fmin(left.velocity - left_sound, right.velocity - right_sound);
    double fastest = fmax(left.velocity + left_sound, right.velocity + right_sound);
    if (slowest >= 0) return physical_flux(left, to_conserved(left));
    if (fastest <= 0) return physical_flux(right, to_conserved(right));

    double from_left = left.density * (slowest - left.velocity);
    double from_right = right.density * (fastest - right.velocity);
    double push = right.pressure - left.pressure + from_left * left.velocity - from_right * right.velocity;
    double contact = push / (from_left - from_right);
    return contact >= 0 ? star_flux(left, slowest, contact) : star_flux(right, fastest, contact);
}
