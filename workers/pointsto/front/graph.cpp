// What `graph.py` calls.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

struct Pair {
    int target, source;
};

// A node's edges are a list in each direction: forward, then backward. Edge 0 ends a list.
typedef int Lasts[2];
struct Link {
    int other, earlier;
};
typedef Link Edge[2];

extern "C" void add_edges(Lasts *lasts, Edge *edges, int first, const Pair *pairs, int count) {
    for (int at = first; at < first + count; at++) {
        auto [target, source] = pairs[at - first];
        if (!target || !source) continue;
        edges[at][0] = {target, lasts[source][0]};
        edges[at][1] = {source, lasts[target][1]};
        lasts[source][0] = lasts[target][1] = at;
    }
}

// Only the `starts` have bits to pass on at first. A node that `stops` passes on no others.
extern "C" void spread(const Lasts *lasts, const Edge *edges, uint64_t *bits, int nodes, int words,
                       const int *starts, int count, bool is_backward, const bool *stops) {
    std::vector<int> queue;
    std::vector<char> is_queued(nodes);
    auto enqueue = [&](int node) {
        if (!is_queued[node]) is_queued[node] = 1, queue.push_back(node);
    };
    std::for_each(starts, starts + count, enqueue);
    for (size_t done = 0; done < queue.size(); done++) {
        size_t node = queue[done];
        is_queued[node] = 0;
        // Each step is a cache miss, so those of later nodes are started now.
        if (done + 16 < queue.size()) __builtin_prefetch(lasts[queue[done + 16]]);
        if (done + 8 < queue.size()) __builtin_prefetch(edges[lasts[queue[done + 8]][is_backward]]);
        for (int at = lasts[node][is_backward]; at; at = edges[at][is_backward].earlier) {
            size_t other = edges[at][is_backward].other;
            uint64_t added = 0;
            for (int word = 0; word < words; word++) {
                added |= bits[node * words + word] & ~bits[other * words + word];
                bits[other * words + word] |= bits[node * words + word];
            }
            if (added && !stops[other]) enqueue(other);
        }
    }
}

extern "C" void components(const Pair *pairs, int count, int *labels, int nodes) {
    auto root = [&](int node) {
        while (labels[node] != node) node = labels[node] = labels[labels[node]];
        return node;
    };
    std::iota(labels, labels + nodes, 0);
    for (const Pair *pair = pairs; pair < pairs + count; pair++) {
        if (!pair->target || !pair->source) continue;
        int first = root(pair->target), second = root(pair->source);
        labels[std::max(first, second)] = std::min(first, second);
    }
    for (int node = 0; node < nodes; node++) labels[node] = labels[labels[node]];
}
