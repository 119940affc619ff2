"""Small programs whose numbers change, under known flags, in known places."""

import shutil
from pathlib import Path

import pytest

NEWEST_CLANG = next(
    (name for n in range(40, 15, -1) if shutil.which(name := f"clang-{n}")), "clang"
)
needs_fma = pytest.mark.skipif(
    " fma " not in Path("/proc/cpuinfo").read_text(), reason="this CPU has no fused multiply-add"
)

# Under -ffast-math, `compensated` loses its correction, and `third` multiplies instead.
C_FILES = {
    "src/main.c": r"""
        #include <stdio.h>
        #include "parts.h"
        double total(int count), scaled(double x);
        int calls(void);
        int main(int count, char **words) {
            printf("%.3f %.3f %.3f\n", total(count * 1000), scaled(count * 5), third(count * 7));
            printf("%d calls\n", calls());
        }
    """,
    "src/parts.h": """
        static inline double third(double x) {
            return x / 3;
        }
    """,
    "src/sum.c": """
        static int counter;
        static double compensated(int count, double term) {
            double sum = 0, lost = 0;
            counter++;
            for (int i = 0; i < count; i++) {
                double added = term - lost, next = sum + added;
                lost = (next - sum) - added;
                sum = next;
            }
            return sum;
        }
        double total(int count) { counter++; return compensated(count, 0.1); }
        int calls(void) { return counter; }
    """,
    "src/scale.c": "double scaled(double x) { return x * 2; }",
}

CXX_FILES = {
    "shapes.hpp": """
        #include <stdexcept>
        #include <vector>
        template <class Real> Real residual(Real a, Real b, Real c) {
            Real rest = a * b - c;
            return rest;
        }
        struct Shape { virtual ~Shape() {} virtual double area() const = 0; };
        struct Named { Named(); virtual ~Named() {} std::vector<int> letters{1, 2}; };
        struct Ring : Named, Shape {
            double outer, hole;
            Ring(double r, double s) : outer(r), hole(s * s) {}
            double area() const override { return outer * outer - hole; }
        };
        Shape *ring(double radius);
        double checked(double x);
    """,
    "shapes.cpp": """
        #include "shapes.hpp"
        static std::vector<double> history(1, 0.5);
        Named::Named() {}
        Shape *ring(double radius) { return new Ring(radius, radius); }
        double checked(double x) {
            history.push_back(x);
            if (history.size() > 2) throw std::runtime_error("twice");
            return residual(x, 10.0, 1.0);
        }
    """,
    "main.cpp": """
        #include <iostream>
        #include "shapes.hpp"
        int main(int count, char **) {
            std::cout << ring(count / 10.0)->area() << " " << checked(count / 10.0) << std::endl;
            try { checked(1); } catch (std::exception &error) { std::cout << error.what(); }
        }
    """,
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(shapes CXX)
        add_library(shapes shapes.cpp)
        add_executable(main main.cpp)
        target_link_libraries(main shapes)
    """,
}

FORTRAN_FILES = {
    "physics.f90": """
        module physics
          integer :: calls = 0
        contains
          real(8) function pressure(a, b)
            real(8), intent(in) :: a, b
            calls = calls + 1
            pressure = a * b - 1
          end function
          real(8) function doubled(a)
            real(8), intent(in) :: a
            calls = calls + 1
            doubled = a * 2
          end function
        end module
    """,
    "main.f90": """
        program flow
          use physics
          real(8) :: x, p, d
          x = (command_argument_count() + 1) / 10d0
          p = pressure(x, 10d0)
          d = doubled(x)
          call step
          print *, p, d, x, calls
        contains
          subroutine step
            x = x * 30 - 3
          end subroutine
        end program
    """,
}


def campaign_of(program, baseline="gcc -O0", more="", test="'${exe}'"):
    return f"kind: sweep\nprogram: {program}\ntests: {{t: {test}}}\nbaseline: {baseline}\n{more}"


def needs(*programs):
    missing = [each for each in programs if not shutil.which(each)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not on PATH")
