// Two walks over a graph with millions of edges, for `typed_flow.py`. Node 0 stands for no
// pointer, and its edges do not count.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

struct Edge {
    int target, source;
};

// Labels each node with the least node of its component, taking the edges both ways.
extern "C" void components(const Edge *edges, int count, int *labels, int nodes) {
    auto root = [&](int node) {
        while (labels[node] != node) node = labels[node] = labels[labels[node]];
        return node;
    };
    std::iota(labels, labels + nodes, 0);
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        if (!edge->target || !edge->source) continue;
        int first = root(edge->target), second = root(edge->source);
        labels[std::max(first, second)] = std::min(first, second);
    }
    for (int node = 0; node < nodes; node++) labels[node] = labels[labels[node]];
}

// Gives each node the bits of all nodes that lead to it, or that it leads to if `is_backward`.
// A node that `stops` passes on only the bits that it started with.
extern "C" void spread(const Edge *edges, int count, uint64_t *bits, int nodes, int words,
                       bool is_backward, const bool *stops) {
    std::vector<int> first(nodes, -1), next(count), queue;
    for (int at = 0; at < count; at++) {
        if (!edges[at].target || !edges[at].source) continue;
        int &head = first[is_backward ? edges[at].target : edges[at].source];
        next[at] = head, head = at;
    }
    std::vector<char> is_queued(nodes);
    auto enqueue = [&](int node) {
        if (!is_queued[node]) is_queued[node] = 1, queue.push_back(node);
    };
    for (size_t at = 0; at < size_t(nodes) * words; at++)
        if (bits[at]) enqueue(at / words);
    for (size_t done = 0; done < queue.size(); done++) {
        size_t node = queue[done];
        is_queued[node] = 0;
        for (int at = first[node]; at >= 0; at = next[at]) {
            size_t other = is_backward ? edges[at].source : edges[at].target;
            uint64_t added = 0;
            for (int word = 0; word < words; word++) {
                added |= bits[node * words + word] & ~bits[other * words + word];
                bits[other * words + word] |= bits[node * words + word];
            }
            if (added && !stops[other]) enqueue(other);
        }
    }
}
