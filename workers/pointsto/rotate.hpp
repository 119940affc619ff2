// What an offset does to one word of a row. The CPU and the GPU solvers share it.
#pragma once

#ifdef __CUDACC__
#define EVERYWHERE __device__ inline
#else
#define EVERYWHERE inline
#endif

typedef unsigned long long Word;

struct Step {
    int shift, stride, count;
};

// The word holds objects of `period` bits each, and `firsts` has the lowest bit of every one.
EVERYWHERE Word rotated(Word word, int period, Word firsts, int by) {
    if (by == 0) return word;
    Word staying = firsts * ((1ull << (period - by)) - 1);
    return (word & staying) << by | (word & ~staying) >> (period - by);
}

EVERYWHERE int modulo(int number, int period) {
    int rest = number % period;
    return rest < 0 ? rest + period : rest;
}

EVERYWHERE Word moved(Word word, int period, Step step) {
    if (word == 0 || period == 1) return word;
    Word firsts = 1;
    for (int filled = period; filled < 64; filled *= 2) firsts |= firsts << filled;
    firsts &= ~0ull >> 64 % period;

    word = rotated(word, period, firsts, modulo(step.shift, period));
    int stride = modulo(step.stride, period), count = step.count < period ? step.count : period;
    for (int done = 1; done < count;) {
        int more = done < count - done ? done : count - done;
        word |= rotated(word, period, firsts, more * stride % period);
        done += more;
    }
    return word;
}
