// Sparse bit vectors, as in Mendez-Lojo, Burtscher and Pingali (PPoPP 2012): sorted lists of
// elements, of which a warp holds one word in each lane. Ours are of 64-bit words, as rows are.
//
// While rules are applied, lists only gain elements and bits. So any number of warps may add to
// one at once, with a compare-and-swap on a link and an atomic OR on a word.
#pragma once

#include "warp.hpp"

constexpr int PAYLOAD = 30, BASE = 30, NEXT = 31;  // lanes; the base counts in payloads

struct Pool {
    Word *elements;  // 0 is the end of a list
    Word *heads;     // of the lists
    Word *used;      // the next free element; it runs past `end` if there were too few
    Index end;

    EVERYWHERE Word *at(Word element) const { return elements + element * LANES; }
};

// One element, spread over the warp.
struct Element {
    Word bits, base, next;
};

EVERYWHERE Word fresh(const Word *word) { return *(const volatile Word *)word; }
EVERYWHERE Word follow(const Word *link) { return from_lane(lane() == 0 ? fresh(link) : 0, 0); }

EVERYWHERE Element element_at(const Pool &pool, Word element) {
    Word mine = fresh(pool.at(element) + lane());
    return {lane() < PAYLOAD ? mine : 0, from_lane(mine, BASE), from_lane(mine, NEXT)};
}

// Adds to one list, in ascending order of base.
class Writer {
  public:
    EVERYWHERE Writer(const Pool &pool, Index list) : pool(pool), link(pool.heads + list) {}

    // Returns this lane's bits that were new.
    EVERYWHERE Word add(Word base, Word bits, Word &visits) {
        if (!lanes_where(bits != 0)) return 0;
        Word made = 0;
        for (Word next = follow(link);; visits++) {
            Element found = next ? element_at(pool, next) : Element{};
            if (next && found.base < base) {
                link = pool.at(next) + NEXT, next = found.next;
                continue;
            }
            if (next && found.base == base)
                return bits & ~found.bits ? bits & ~atomicOr(pool.at(next) + lane(), bits) : 0;
            if (!made) made = from_lane(lane() == 0 ? atomicAdd(pool.used, 1ull) : 0, 0);
            if (made >= (Word)pool.end) return 0;
            pool.at(made)[lane()] = lane() == BASE ? base : lane() == NEXT ? next : bits;
            __threadfence();
            __syncwarp();
            Word seen = from_lane(lane() == 0 ? atomicCAS(link, next, made) : 0, 0);
            if (seen == next) return bits;
            next = seen;
        }
    }

  private:
    const Pool &pool;
    Word *link;
};
