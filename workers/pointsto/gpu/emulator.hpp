// Runs CUDA kernels on one CPU thread, each lane as a fiber. Include it before their source.
//
// A lane runs until it reaches a collective. When all 32 have, another warp gets a turn, chosen at
// random, so warps do interleave. Memory is always coherent here, which on a GPU it is not.
#pragma once

#include <ucontext.h>

#include <cstdlib>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#define __global__

struct Dimension {
    unsigned x;
};
inline Dimension threadIdx, blockIdx, gridDim, blockDim{32};

namespace emulator {

constexpr size_t STACK_BYTES = 1 << 15;
constexpr int FINISHED = 0;

struct Lane {
    void *resume[5];
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    int waits_at;  // which sort of collective
    unsigned long long offered;
};

inline std::vector<std::unique_ptr<Lane>> lanes;
inline Lane *current;
inline void *scheduler[5];
inline std::function<void()> kernel;
inline std::vector<unsigned long long> exchanged;  // by lane: the offers of its warp's last meeting

// Unlike swapcontext, these make no system call.
[[gnu::noinline, gnu::noipa]] static void jump(void **to) { __builtin_longjmp(to, 1); }
[[gnu::noinline, gnu::noipa]] static void switch_over(void **from, void **to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static void wait_at(int collective) {
    current->waits_at = collective;
    switch_over(current->resume, scheduler);
}

static void life_of_a_lane() {
    for (;;) wait_at(FINISHED), kernel();
}

[[gnu::noinline, gnu::noipa]] static void add_lane() {
    current = lanes.emplace_back(new Lane).get();
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {current->stack.get(), 0, STACK_BYTES};
    makecontext(&context, life_of_a_lane, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static const unsigned long long *meet(int collective, unsigned long long offer) {
    current->offered = offer;
    wait_at(collective);
    return &exchanged[blockIdx.x * 32];
}

// False if the lanes of a warp parted ways, which on a GPU could hang.
static bool run(unsigned warps) {
    static unsigned seed = 1;
    while (lanes.size() < warps * 32) add_lane();
    exchanged.resize(warps * 32);
    gridDim.x = warps;
    std::vector<unsigned> running;
    for (unsigned warp = 0; warp < warps; warp++) running.push_back(warp);
    while (!running.empty()) {
        auto turn = running.begin() + rand_r(&seed) % running.size();
        blockIdx.x = *turn;
        auto *warp = &lanes[*turn * 32];
        for (unsigned at = 0, first = rand_r(&seed); at < 32; at++) {
            current = warp[threadIdx.x = (first + at) % 32].get();
            switch_over(scheduler, current->resume);
        }
        for (int at = 0; at < 32; at++) {
            if (warp[at]->waits_at != warp[0]->waits_at) return lanes.clear(), false;
            exchanged[*turn * 32 + at] = warp[at]->offered;
        }
        if (warp[0]->waits_at == FINISHED) running.erase(turn);
    }
    return true;
}

template <typename... Parameters, size_t... at>
void call(void (*function)(Parameters...), const long long *arguments, std::index_sequence<at...>) {
    function((Parameters)arguments[at]...);
}

template <typename... Parameters>
bool launch(void (*function)(Parameters...), unsigned warps, const long long *arguments,
            size_t count) {
    static_assert(((sizeof(Parameters) == 8) && ...));
    kernel = [=] { call(function, arguments, std::index_sequence_for<Parameters...>()); };
    return count == sizeof...(Parameters) && run(warps);
}

}  // namespace emulator

#define EMULATE(name)                                                                              \
    extern "C" bool launch_##name(unsigned warps, const long long *arguments, size_t count) {      \
        return emulator::launch(name, warps, arguments, count);                                    \
    }

inline unsigned __ballot_sync(unsigned, bool holds) {
    const unsigned long long *offers = emulator::meet(1, holds);
    unsigned mask = 0;
    for (int lane = 0; lane < 32; lane++) mask |= offers[lane] << lane;
    return mask;
}
template <typename T> T __shfl_sync(unsigned, T value, int lane) {
    return emulator::meet(2, value)[lane];
}
inline void __syncwarp() { emulator::meet(3, 0); }
inline void __threadfence() {}
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }

template <typename T> T atomicOr(T *word, T bits) { return std::exchange(*word, *word | bits); }
template <typename T> T atomicAdd(T *word, T more) { return std::exchange(*word, *word + more); }
template <typename T> T atomicCAS(T *word, T expected, T wanted) {
    return std::exchange(*word, *word == expected ? wanted : *word);
}
