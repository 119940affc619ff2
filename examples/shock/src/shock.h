/* One-dimensional shock hydrodynamics: Euler's equations for an ideal gas, by finite volumes. */
#ifndef SHOCK_H
#define SHOCK_H

#define GAMMA 1.4

/* Cells beyond each end of the tube, for the boundary conditions. */
enum { GHOSTS = 2 };

typedef struct {
    double density, velocity, pressure;
} Primitive;

/* The amounts per unit length; also used for their fluxes. */
typedef struct {
    double mass, momentum, energy;
} Conserved;

typedef struct {
    int cells;
    double width;
    Conserved *state; /* from -GHOSTS to cells + GHOSTS */
} Tube;

/* gas.c */
Conserved to_conserved(Primitive gas);
Primitive to_primitive(Conserved amounts);
double sound_speed(Primitive gas);

/* riemann.c */
Conserved riemann_flux(Primitive left, Primitive right);

/* scheme.c */
double stable_step(const Tube *tube);
void advance(Tube *tube, double step);

/* diagnostics.c */
Conserved totals(const Tube *tube);
double peak_density(const Tube *tube);

#endif
