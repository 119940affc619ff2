"""Programs that print numbers in every style, in which one number's last bit can be changed."""

import random
from dataclasses import dataclass

from tests.support.projects import campaign_of

C_STYLES = [
    'printf("%{w}.{p}f", (double){x});',
    'printf("%-{w}.{p}e", (double){x});',
    'printf("%+.{p}g", (double){x});',
    'printf("%#0{w}.{p}G", (double){x});',
    'printf("%a", (double){x});',
    'printf("%*.*f", {w}, {p}, (double){x});',
    'printf("%2$.*1$f %3$d", {p}, (double){x}, 7);',
    'printf("E%.{p}Lf", (long double){x});',
    'fprintf(stderr, "r %.{p}e\\n", (double){x});',
    'fprintf(file, "%.{p}f\\n", (double){x});',
    'snprintf(text, 999, "%.{p}f", (double){x}); puts(text); fprintf(file, "%s\\n", text);',
    'strfromd(text, 999, "%.{p}f", {x}); fputs(text, stdout);',
    "fputs(gcvt({x}, {p} + 1, text), stdout);",
]
CXX_STYLES = [
    "std::cout << std::defaultfloat << std::setprecision({p}) << {x};",
    "std::cout << std::fixed << std::setprecision({p}) << std::setw({w}) << {x};",
    "std::cerr << std::scientific << std::setprecision({p}) << {x} << '\\n';",
    "std::cout << std::to_string({x});",
    "*std::to_chars(text, text + 999, {x}).ptr = 0; std::cout << text;",
    "*std::to_chars(text, text + 999, {x}, std::chars_format::fixed, {p}).ptr = 0;"
    " std::cout << text;",
    "*std::to_chars(text, text + 999, {x}, std::chars_format::general, {p}).ptr = 0;"
    " std::cout << text;",
]
OWN_FORMATTER = 'printf("%d.%03d", (int)fmod(fabs({x}), 99), (int)fmod(fabs({x}) * 1e3, 1e3) | 1);'
EDITS = ["F{w}.{p}", "E{w}.{q}", "ES{w}.{p}", "EN{w}.{p}", "D{w}.{q}", "G{w}.{q}", "F0.{p}", "G0"]
MODES = ["", "", "", "1P,", "2P,", "RN,", "RZ,", "RU,", "RD,", "RC,", "SP,"]


@dataclass
class Program:
    name: str
    text: str
    link: str = ""
    hides_bits: bool = False


def _values(chance, count, widest):
    values = []
    for _ in range(count):
        exponent = chance.choice([0, 0, 1, 3, -2, chance.randint(-widest, widest)])
        mantissa = chance.choice([chance.uniform(1, 9.9), chance.uniform(1, 9.9), 1.0, 2.5])
        fresh = chance.choice([1, -1]) * mantissa * 10.0**exponent
        values.append(chance.choice(values) if values and chance.random() < 0.2 else fresh)
    return values


def _fields(chance):
    precision = chance.randint(0, 9)
    return {"w": precision + chance.randint(3, 14), "p": precision, "q": precision + 2}


def c_program(chance, is_cxx):
    kind, suffix = chance.choice([("double", ""), ("double", ""), ("float", "f")])
    values = _values(chance, chance.randint(1, 8), 30 if suffix else 200)
    styles = [chance.choice(CXX_STYLES + C_STYLES[:3] if is_cxx else C_STYLES) for _ in values]
    planted = chance.randrange(len(values))
    is_own, is_static = chance.random() < 0.05, not is_cxx and chance.random() < 0.05
    styles[planted] = OWN_FORMATTER if is_own else styles[planted]
    statements = []
    for index, style in enumerate(styles):
        label = chance.choice(["", "x = ", "step 1 ", "Heat 2.5 gives ", "\\n"])
        printing = style.format(x=f"({kind})x[{index}]", **_fields(chance))
        statements.append(f'fputs(" {label}", stdout); {printing}')
    headers = ["stdio.h", "stdlib.h", "math.h", *["iostream", "iomanip", "charconv"] * is_cxx]
    lines = [
        *["#define _GNU_SOURCE"] * (not is_cxx),
        *(f"#include <{header}>" for header in headers),
        f"volatile {kind} x[] = {{{', '.join(map(repr, values))}}};",
        'int main(void) {\nchar text[1000]; FILE *file = fopen("out.txt", "w");',
        f"#ifdef PLANT\nx[{planted}] = nextafter{suffix}(x[{planted}], 0);\n#endif",
        *statements,
        "}",
    ]
    name = "main.cpp" if is_cxx else "main.c"
    return Program(name, "\n".join(lines), "-static" * is_static, is_own or is_static)


def fortran_program(chance):
    kind = chance.choice([4, 8, 8, 8, 10, 16])
    values = _values(chance, 2 * chance.randint(1, 5), 30 if kind == 4 else 200)
    statements = []
    for first in range(1, len(values), 2):
        items = chance.choice(
            [
                f"x({first}), x({first + 1})",
                f"x({first}:{first + 1})",
                f"x({first + 1}:{first}:-1)",
                f"cmplx(x({first}), x({first + 1}), {kind})",
            ]
        )
        edit = chance.choice(MODES) + "2" + chance.choice(EDITS[:6]).format(**_fields(chance))
        spaced = chance.choice(EDITS).format(**_fields(chance))
        form = chance.choice(["*", f"'(I2,{edit})'", f"'(I2,{edit})'", f"'(I2,2(1X,{spaced}))'"])
        unit = chance.choice(["*", "*", "0", "10", "text"])
        statements.append(f"write ({unit}, {form}) {chance.randint(1, 99)}, {items}")
        statements += ["print *, trim(text)"] * (unit == "text")
        statements += chance.choice([[], [], ["print *, '**** Heat 2.5 ****'"]])
    planted = chance.randint(1, len(values))
    lines = [
        f"real({kind}), volatile :: x({len(values)})\ncharacter(999) :: text",
        *(f"x({n}) = {value:.17e}_{kind}" for n, value in enumerate(values, 1)),
        "open (10, file='out.txt')",
        f"#ifdef PLANT\nx({planted}) = nearest(x({planted}), 1.0)\n#endif",
        *statements,
        "end",
    ]
    return Program("main.F90", "\n".join(lines))


def check(seed, local):
    chance = random.Random(seed)
    language = chance.choice(["c", "c", "c++", "fortran", "fortran", "fortran"])
    program = (
        fortran_program(chance) if language == "fortran" else c_program(chance, "+" in language)
    )
    local.write({program.name: program.text + "\n"})
    more = "variants: [gcc -DPLANT, gcc -O1]\ntiming: false"
    sources = f"{{sources: {program.name}, link: '{program.link}'}}"
    local(campaign_of(sources, more=more, test="{command: '${exe}', files: out.txt}"))
    planted, unchanged = local.outcomes
    hidden = ["equal_as_printed"] * program.hides_bits
    assert planted in ["differs", *hidden], f"the change is {planted}: {local.findings}"
    assert unchanged in ["equal", *hidden], f"no change is {unchanged}: {local.findings}"
    return str(planted)
