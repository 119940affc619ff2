// What all kernels share. A warp is the unit of work, and all 32 lanes meet at every collective.
//
// Every argument is a pointer or a 64-bit integer, so that one line of Python can pass any.
#pragma once

#include "../rotate.hpp"

typedef long long Index;

#define KERNEL extern "C" __global__ void
#define EACH_WARP(item, count) for (Index item = this_warp(); item < (count); item += all_warps())

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int LANES = 32;

EVERYWHERE int lane() { return threadIdx.x % LANES; }
EVERYWHERE Index this_warp() { return ((Index)blockIdx.x * blockDim.x + threadIdx.x) / LANES; }
EVERYWHERE Index all_warps() { return (Index)gridDim.x * blockDim.x / LANES; }

EVERYWHERE unsigned lanes_where(bool holds) { return __ballot_sync(ALL_LANES, holds); }
template <typename T> EVERYWHERE T from_lane(T value, int source) {
    return __shfl_sync(ALL_LANES, value, source);
}

// Removes the lowest bit, and says which it was.
template <typename Bits> EVERYWHERE int take_lowest(Bits &bits) {
    int lowest = __ffsll((long long)bits) - 1;
    bits &= bits - 1;
    return lowest;
}

EVERYWHERE Word sum_of_lanes(Word value) {
    for (int distance = LANES / 2; distance; distance /= 2)
        value += from_lane(value, lane() ^ distance);
    return value;
}

// A word's share in the hash of its row.
EVERYWHERE Word scrambled(Word word, Index place) {
    if (word == 0) return 0;
    word = (word ^ word >> 31) * 0x9e3779b97f4a7c15ull + place * 0xd1b54a32d192ed03ull;
    word = (word ^ word >> 29) * 0xbf58476d1ce4e5b9ull;
    return word ^ word >> 32;
}

// Says whether any was new. Most are not, and reading is far cheaper than an atomic write.
EVERYWHERE bool add_bits(Word *word, Word bits) {
    return (bits & ~*word) && (bits & ~atomicOr(word, bits));
}
