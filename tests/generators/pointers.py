"""Pointer-heavy C and C++ programs that record their real aliases and calls.

A program sends addresses along random chains of the carriers in `pointers.toml`, and shuffles
pointers among structs of random layout. Whatever it is seen to do, the analysis must allow.
"""

import itertools
import random
import re
import shutil
import subprocess
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

from workers.llvm.flags import AS_WRITTEN, CLASS_HIERARCHY, EMBED
from workers.llvm.library import library_of
from workers.pointsto.analysis import Analysis, Options
from workers.pointsto.constraints import FEW_FUNCTIONS
from workers.pointsto.front.inputs import pieces_in
from workers.pointsto.front.translate import translate
from workers.pointsto.solvers import Solver
from workers.pointsto.summary.summaries import summaries_of

PARTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
CLANGS = [name for name in ("clang", "clang-19") if shutil.which(name)]
RECORDER = """
#include <stdio.h>
#include <string.h>
int zero = 0, one = 1;
static int seed, site;
static void *kept;
void record(const char *name, const void *at) { printf("%d value %s %p\\n", seed, name, at); }
void calling(int line) { site = line; }
void called(const char *name) { printf("%d call %s %d\\n", seed, name, site); }
void *unknown_identity(void *given) { return given; }
void unknown_keep(void *given) { kept = given; }
void *unknown_kept(void) { return kept; }
void unknown_call(void (*function)(void *), void *argument) { function(argument); }
"""
RECORDER_MODELS = '"" = "record calling called <zero> <one>"'


class Program:
    def __init__(self, seed):
        self.seed, self.draw = seed, random.Random(seed)
        self.language = "cpp" if seed % 5 == 4 else "c"
        self.clang = self.draw.choice([CLANGS[0], *CLANGS[:1], *CLANGS])
        self.is_optimised = self.draw.random() < 0.1
        self.has_hierarchy = self.language == "cpp" and self.draw.random() < 0.7
        self.has_fields = self.draw.random() < 0.9
        self.has_crowd = self.language == "c" and self.draw.random() < 0.4
        self.top, self.second_file, self.body = [], [], []
        self._numbers = itertools.count()
        if self.has_crowd:
            self._add_crowd()
        for _ in range(self.draw.randint(1, 3 if self.language == "c" else 2)):
            self._add_chain()
        self.body.append(self._part("calls"))
        if self.draw.random() < 0.6:
            self._add_shuffle()

    def sources(self):
        main = [
            *self.top,
            'extern "C"' if self.language == "cpp" else "",
            f"void run{self.seed}(void) {{",
            *self.body,
            f"}} __attribute__((weak)) int main(void) {{ run{self.seed}(); }}",
        ]
        texts = ["\n".join(lines) for lines in (main, self.second_file) if lines]
        texts = [text.replace("CALL", "calling(__LINE__);") for text in texts]
        return [re.sub(r"HERE\((.*?)\)", r'called("\1");', text) + "\n" for text in texts]

    def _name(self):
        return f"s{self.seed}_{next(self._numbers)}_"

    def _part(self, kind, top=None):
        """Return a random part as a block, after putting its definitions into `top`."""
        parts = PARTS[kind][self.language]
        text = parts[self.draw.choice(sorted(parts))].replace("$", self._name())
        text = re.sub("@", lambda _: str(self.draw.randint(1, 3)), text)
        definitions, _, statements = text.rpartition("---")
        (self.top if top is None else top).append(definitions)
        return f"{{ {statements}\n}}"

    def _observe(self, expression):
        name = self._name()
        self.top.append(f"void *{name};")
        self.body.append(f'{name} = (void *)({expression}); record("{name}", {name});')

    def _add_crowd(self):
        """Add so many functions that a pointer which may hold them all is judged by its type."""
        names = [self._name() for _ in range(FEW_FUNCTIONS + 1)]
        self.top += [f"static void {each}(double used) {{ zero *= used; }}" for each in names]
        self.top.append(f"static void *const crowd[] = {{{', '.join(names)}}};")
        self.body.append("(void)crowd[one];")

    def _add_chain(self):
        name = self._name()
        is_function = self.draw.random() < 0.4
        self.top.append(f"static void {name}f(void) {{ HERE({name}f) }} static long {name}g[4];")
        self.top.append(f"static struct {{ long first, second; short a, b; int c; }} {name}s;")
        member = self.draw.choice(["second", "a", "b", "c"])
        objects = [f"{name}g + one", f"&{name}s.{member}", f"&{name}l", "malloc(16)"]
        start = f"{name}f" if is_function else self.draw.choice(objects)
        self.body.append(f"long {name}l; void *{name} = (void *)({start});")
        self._observe(name)
        for _ in range(self.draw.randint(1, 4 if self.language == "c" else 2)):
            self._add_carrier(name)
        self._observe(name)
        if is_function:
            self._call(name)
        else:  # The same address, reached by arithmetic
            self._observe(f"(char *)&{name}s + __builtin_offsetof(__typeof__({name}s), {member})")

    def _call(self, pointer):
        if self.has_crowd and self.draw.random() < 0.5:
            pointer = f"(zero ? crowd[one] : {pointer})"
        parameter, argument = self.draw.choice([("void", ""), ("int", "1")])
        self.body.append(f"CALL ((void (*)({parameter})){pointer})({argument});")

    def _add_carrier(self, pointer):
        """Put it in line, into a function, or into a function in another file."""
        where = self.draw.choices(["line", "function", "file"], [5, 4, self.language == "c"])[0]
        if where == "line":
            block = self._part("carriers")
            self.body.append(f"{{ void *in = {pointer}, *out = 0; {block} {pointer} = out; }}")
            return
        file, name = self.top if where == "function" else self.second_file, self._name()
        block = self._part("carriers", file)
        file.append(f"void *{name}(void *in) {{ void *out = 0; {block} return out; }}")
        self.top.append(f"void *{name}(void *);")
        self.body.append(f"{pointer} = {name}({pointer});")

    def _add_shuffle(self):
        """Add random assignments among a few structs, whose pointers are never null."""
        draw, n = self.draw, self._name()
        members = [f"struct {n}t *a", f"struct {n}t *b[2]", "void (*run)(void)", "int number"]
        members += draw.choices(["char", "short", "double"], k=3)
        members[4:] = [
            f"{kind} pad{at}[{draw.randint(1, 30)}]" for at, kind in enumerate(members[4:])
        ]
        draw.shuffle(members)
        self.top += [
            f"struct {n}t {{ {'; '.join(members)}; }}; typedef struct {n}t {n}T;",
            f"static {n}T {n}global[3], *{n}p0, *{n}p1, *{n}p2;",
            f"static {n}T *{n}next({n}T *p) {{ return p->a; }}",
            f"static void {n}link({n}T **to, {n}T *p) {{ *to = p; }}",
            f"static {n}T {n}same({n}T whole) {{ return whole; }}",
            f"static {n}T *{n}of({n}T **b) {{ return ({n}T *)((char *)b - offsetof({n}T, b)); }}",
        ]
        self.body.append(f"{n}T {n}local;")
        homes = [f"{n}global + one", f"&{n}local", f"({n}T *)malloc(sizeof({n}T) * 2) + 1"]
        for at, home in enumerate(homes):
            p = f"{n}p{at}"
            self.top.append(f"static void {n}f{at}(void) {{ HERE({n}f{at}) }}")
            self.body.append(f"{p} = {home}; {p}->a = {p}->b[0] = {p}->b[1] = {p};")
            self.body.append(f"{p}->run = {n}f{at};")
        for _ in range(draw.randint(2, 7)):
            p, q = (f"{n}p{draw.randrange(3)}" for _ in range(2))
            link = draw.choice(["a", "b[0]", "b[1]", "b[one]"])
            statements = [
                f"{p} = {q}->{link};",
                f"{p}->{link} = {q};",
                f"{n}link(&{p}->{link}, {n}next({q}));",
                f"*{p} = {n}same(*{q});",
                f"__builtin_memmove({p}, {q}, sizeof({n}T) * one);",
                f"__builtin_memmove({p}->b, &{q}->a, 8);",
                f"{p} = {n}of({q}->b);",
                f"{p}->run = {q}->{link}->run;",
            ]
            self.body.append(draw.choice(statements))
        for at in range(3):
            self._observe(f"{n}p{at}->{draw.choice(['a', 'b[0]', 'b[1]'])}")
            self.body.append(f"CALL {n}p{at}->a->run();")


def precompiled_header(program, folder):
    flags = [program.clang, "-w", *AS_WRITTEN, *["-O2"] * program.is_optimised]
    flags += ["-std=c++17", "-fpch-instantiate-templates"] * (program.language == "cpp")
    header = folder / f"{program.clang}-{program.is_optimised}.{program.language}.h"
    if not header.exists():
        header.write_text(PARTS["headers"][program.language])
        language = "c++-header" if program.language == "cpp" else "c-header"
        subprocess.run([*flags, "-x", language, header, "-o", f"{header}.pch"], check=True)
    return [*flags, "-include-pch", f"{header}.pch"]


def build(program, folder, headers):
    """Return the objects to link, and the files that hold the same IR."""
    compile_it = precompiled_header(program, headers)
    objects, modules = [], []
    for number, text in enumerate(program.sources()):
        source = folder / f"{program.seed}-{number}.{program.language}"
        source.write_text(text)
        objects.append(source.with_suffix(".o"))
        if program.is_optimised:
            modules.append(source.with_suffix(".bc"))
            subprocess.run([*compile_it, "-c", "-emit-llvm", source, "-o", modules[-1]], check=True)
            subprocess.run([program.clang, "-c", modules[-1], "-o", objects[-1]], check=True)
        else:
            modules.append(objects[-1])
            flags = [*EMBED, *(CLASS_HIERARCHY if program.has_hierarchy else ())]
            subprocess.run([*compile_it, *flags, "-c", source, "-o", objects[-1]], check=True)
    return objects, modules


def observations(seeds, objects, folder):
    """Run all the programs in one process. Return what each printed, by its seed."""
    runs = "".join(f"void run{s}(void); seed = {s}; run{s}(); " for s in seeds)
    (folder / "recorder.c").write_text(f"{RECORDER} int main(void) {{ {runs} }}")
    link = ["clang", "-w", "-rdynamic", "-Wl,-S", "recorder.c", *objects, "-lstdc++", "-lm"]
    subprocess.run(link, cwd=folder, check=True)
    seen = defaultdict(list)
    for line in subprocess.check_output([folder / "a.out"], text=True, timeout=60).splitlines():
        seed, *words = line.split()
        seen[int(seed)].append(words)
    return seen


def judge(program, analysis, seen, counts):
    """Yield each thing that happened and that the analysis denies."""
    values = [(name, address) for kind, name, address in seen if kind == "value"]
    for (first, here), (second, there) in itertools.combinations(values, 2):
        may_alias = analysis.may_alias(first, second)
        counts["real aliases" if here == there else "other pairs"] += 1
        counts["other pairs denied"] += here != there and not may_alias
        if here == there and not may_alias:
            yield f"{first} aliases {second}"
    if program.is_optimised:  # which makes calls direct, and merges their lines
        return
    targets = defaultdict(set)
    for call in analysis.indirect_calls():
        targets[call.line].update(name.rpartition("thunk to ")[2] for name in call.targets)
    for name, line in {(name, int(line)) for kind, name, line in seen if kind == "call"}:
        counts["real calls"] += 1
        if name not in targets[line]:
            yield f"line {line} calls {name}"


def check(seeds, folder, home, headers=None):
    """Return the false denials by seed, and counts of what was checked."""
    programs = [Program(seed) for seed in seeds]
    built = [build(program, folder, headers or folder) for program in programs]
    seen = observations(seeds, [each for objects, _ in built for each in objects], folder)
    pieces = [[piece for file in modules for piece in pieces_in(file)] for _, modules in built]
    for clang in CLANGS:  # One worker for all fills the cache.
        own = [
            each
            for p, some in zip(programs, pieces, strict=True)
            if p.clang == clang
            for each in some
        ]
        summaries_of(own, library_of(clang), True, home)

    solver, faults, counts = Solver("cpu", home, threads=1), {}, Counter()
    for program, own in zip(programs, pieces, strict=True):
        summaries = summaries_of(own, library_of(program.clang), True, home)
        translated = translate(summaries, Options(program.has_fields, models=RECORDER_MODELS), home)
        analysis = Analysis(translated, solver.solve(translated.system))
        counts[f"{program.language} programs"] += 1
        if denials := list(judge(program, analysis, seen[program.seed], counts)):
            faults[program.seed] = denials
    return faults, counts
