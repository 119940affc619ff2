// Sets of columns as shared, immutable trees, which any number of threads may use at once.
//
// A leaf is a block of 512 bits, and an inner node has 16 children. Every node is stored once for
// its position in the tree, and is compared in full before it is shared. So equal sets have equal
// numbers, sets that differ by a little share all the rest, and what is worked out for a subtree
// serves every set that holds it. Number 0 is the empty set, at any position.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "../rotate.hpp"

typedef unsigned Set;

constexpr int CHILDREN = 16, BLOCK_WORDS = 8, BLOCK_BITS = 64 * BLOCK_WORDS;
constexpr auto RELAXED = std::memory_order_relaxed;

union alignas(64) Node {
    Set children[CHILDREN];
    Word words[BLOCK_WORDS];
};

inline Word mixed(Word a, Word b) {
    unsigned __int128 product =
        (unsigned __int128)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd1b54a32d192ed03);
    return Word(product) ^ Word(product >> 64);
}

// Zeroed memory that costs nothing until it is touched, and never moves.
template <typename Item> class Reserved {
  public:
    explicit Reserved(size_t count) : bytes(count * sizeof(Item)) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        items = (Item *)mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (items == MAP_FAILED) throw std::bad_alloc();
        // A hash table is touched all over, and a fault for each small page would be slow.
        if (bytes >= HUGE_PAGE) madvise(items, bytes, MADV_HUGEPAGE);
    }
    Reserved(const Reserved &) = delete;
    ~Reserved() { munmap(items, bytes); }
    Item &operator[](size_t at) const { return items[at]; }

  private:
    static constexpr size_t HUGE_PAGE = 2 << 20;
    size_t bytes;
    Item *items;
};

// Remembers recent results by two numbers, of which the first is not 0. An entry's version is odd
// while it is being written.
class Memo {
  public:
    explicit Memo(int bits) : mask((1ull << bits) - 1), entries(mask + 1) {}

    void prefetch(unsigned first, unsigned second) const {
        __builtin_prefetch(&entries[mixed(key_of(first, second), 0) & mask]);
    }

    template <typename Work> Set of(unsigned first, unsigned second, Work work) {
        Word key = key_of(first, second);
        Entry &entry = entries[mixed(key, 0) & mask];
        unsigned version = entry.version.load(std::memory_order_acquire);
        if (version % 2 == 0 && entry.key.load(std::memory_order_acquire) == key) {
            Set known = entry.result.load(std::memory_order_acquire);
            if (entry.version.load(RELAXED) == version) return known;
        }
        Set result = work();
        if (version % 2 == 0 && entry.version.compare_exchange_strong(version, version + 1)) {
            entry.key.store(key, std::memory_order_release);
            entry.result.store(result, std::memory_order_release);
            entry.version.store(version + 2, std::memory_order_release);
        }
        return result;
    }

  private:
    struct Entry {
        std::atomic<unsigned> version, result;
        std::atomic<Word> key;
    };
    Word mask;
    Reserved<Entry> entries;

    static Word key_of(unsigned first, unsigned second) { return Word(first) << 32 | second; }
};

class Sets {
  public:
    static constexpr int BYTES_PER_NODE = 80;
    int height = 0, first_leaf = 0;  // The root has position 0, and the leaves have the last ones.

    Sets(int blocks, const int *periods, const Step *steps, size_t capacity, int table_bits)
        : periods(periods), steps(steps), capacity(capacity), nodes(capacity), links(capacity),
          bucket_mask((1ull << table_bits) - 1), buckets(bucket_mask + 1), unions(table_bits),
          moves(table_bits - 1) {
        for (int leaves = 1; leaves < blocks; leaves *= CHILDREN) height++, first_leaf += leaves;
    }

    const Node &operator[](Set set) const { return nodes[set]; }
    int position(Set set) const { return links[set].position; }
    bool is_leaf(Set set) const { return position(set) >= first_leaf; }
    int block(Set leaf) const { return position(leaf) - first_leaf; }
    size_t size() const { return std::min<size_t>(count, capacity); }
    // From then on, results are wrong.
    bool is_full() const { return has_overflowed.load(RELAXED); }

    Set single(int column) {
        Node node{};
        node.words[column / 64 % BLOCK_WORDS] = 1ull << column % 64;
        int at = first_leaf + column / BLOCK_BITS;
        for (; at > 0; at = (at - 1) / CHILDREN) {
            Set child = shared(node, at);
            node = Node{};
            node.children[(at - 1) % CHILDREN] = child;
        }
        return shared(node, 0);
    }

    Set united(Set a, Set b) {
        if (a == b || a == 0 || b == 0) return a | b;
        return is_leaf(a) ? union_of_leaves(a, b) : union_of_trees(a, b);
    }

    // The latest set tends to hold most of the others, so the union starts from that.
    Set united(const Set *begin, const Set *end) {
        for (const Set *set = begin; set < end; set++)
            __builtin_prefetch(&links[*set]), __builtin_prefetch(&nodes[*set]);
        Set all = begin < end ? *std::max_element(begin, end) : 0;
        for (; begin < end; begin++) all = united(all, *begin);
        return all;
    }

    bool includes(Set whole, Set part) { return united(whole, part) == whole; }

    bool overlap(Set a, Set b) const {
        if (a == b || a == 0 || b == 0) return a && b;
        for (int at = 0; is_leaf(a) && at < BLOCK_WORDS; at++)
            if (nodes[a].words[at] & nodes[b].words[at]) return true;
        for (int at = 0; !is_leaf(a) && at < CHILDREN; at++)
            if (overlap(nodes[a].children[at], nodes[b].children[at])) return true;
        return false;
    }

    // Of its columns, how many come before `end`.
    int count_before(Set set, int end) const {
        int first = set ? position(set) : 0, count = 0;
        while (first < first_leaf) first = first * CHILDREN + 1;
        int left = end - (first - first_leaf) * BLOCK_BITS;
        if (set == 0 || left <= 0) return 0;
        for (int at = 0; !is_leaf(set) && at < CHILDREN; at++)
            count += count_before(nodes[set].children[at], end);
        for (int at = 0; is_leaf(set) && at < BLOCK_WORDS && left > 0; at++, left -= 64)
            count += __builtin_popcountll(nodes[set].words[at] << std::max(0, 64 - left));
        return count;
    }

    Set moved_by(Set set, int step) {
        if (set == 0 || step == 0) return set;
        return moves.of(set, step, [&] {
            Node node = nodes[set];
            if (is_leaf(set)) {
                const int *period = periods + block(set) * BLOCK_WORDS;
                for (Word &word : node.words) word = moved(word, *period++, steps[step]);
            } else {
                for (Set child : node.children) moves.prefetch(child, step);
                for (Set &child : node.children) child = moved_by(child, step);
            }
            return holds(set, node) ? set : shared(node, position(set));
        });
    }

  private:
    struct Link {
        int position;
        Set next;  // in its bucket
    };
    const int *periods;
    const Step *steps;
    size_t capacity;
    Reserved<Node> nodes;
    Reserved<Link> links;
    Word bucket_mask;
    Reserved<std::atomic<Set>> buckets;
    Memo unions, moves;
    alignas(64) std::atomic<size_t> count{1};
    alignas(64) std::atomic<bool> has_overflowed{false};

    bool holds(Set set, const Node &node) const { return !memcmp(&nodes[set], &node, sizeof node); }

    Set union_of_leaves(Set a, Set b) {
        Node node;
        for (int at = 0; at < BLOCK_WORDS; at++)
            node.words[at] = nodes[a].words[at] | nodes[b].words[at];
        return one_of_or_shared(a, b, node);
    }

    Set union_of_trees(Set a, Set b) {
        return unions.of(std::min(a, b), std::max(a, b), [&] {
            const Set *left = nodes[a].children, *right = nodes[b].children;
            bool has_leaves = position(a) * CHILDREN + 1 >= first_leaf;
            Node node;
            // Most children are equal or empty. Each other is a cache miss, so these overlap.
            int differing[CHILDREN], count = 0;
            for (int at = 0; at < CHILDREN; at++) {
                node.children[at] = left[at] | right[at];
                differing[count] = at;
                count += (left[at] != right[at]) & (left[at] != 0) & (right[at] != 0);
            }
            for (int *at = differing; at < differing + count; at++) {
                auto [low, high] = std::minmax(left[*at], right[*at]);
                __builtin_prefetch(&nodes[low]), __builtin_prefetch(&nodes[high]);
                if (!has_leaves) unions.prefetch(low, high);
            }
            for (int *at = differing; at < differing + count; at++)
                node.children[*at] = has_leaves ? union_of_leaves(left[*at], right[*at])
                                                : union_of_trees(left[*at], right[*at]);
            return one_of_or_shared(a, b, node);
        });
    }

    Set one_of_or_shared(Set a, Set b, const Node &node) {
        return holds(a, node) ? a : holds(b, node) ? b : shared(node, position(a));
    }

    Set shared(const Node &node, int at) {
        Word hash = at;
        for (int word = 0; word < BLOCK_WORDS; word += 2)
            hash = mixed(hash ^ node.words[word], node.words[word + 1]) + hash;
        std::atomic<Set> &bucket = buckets[hash & bucket_mask];
        Set head = bucket.load(std::memory_order_acquire), made = 0;
        do {
            for (Set known = head; known; known = links[known].next)
                if (position(known) == at && holds(known, node)) return known;
            if (!made) {
                size_t next = count++;
                if (next >= capacity) return has_overflowed = true, 0;
                nodes[made = next] = node;
            }
            links[made] = {at, head};
        } while (!bucket.compare_exchange_strong(head, made));
        return made;
    }
};
