// The rules on sparse bit vectors, with difference propagation. `sparse.py` lists each round's
// jobs, and says what the lists are.

#include "lists.hpp"

enum JobKind { MOVE, GATHER, SCATTER };

// MOVE:    `into` gets `from`, moved by step `detail`.
// GATHER:  `into` gets list `from` + n of each node n that `pointer` reaches in channel `detail`.
// SCATTER: list `into` + n of each such node gets `from`.
struct Job {
    int kind, into, from, pointer, detail;
};

struct Worker {
    Pool pool;
    const Step *steps;
    const int *periods, *cells, *channels;
    const int *leaders;  // nodes with one leader have equal lists
    Word visits;         // of elements

    EVERYWHERE void join(Index into, Index from, int step) {
        Writer writer(pool, into);
        for (Word next = follow(pool.heads + from); next; visits++) {
            Element element = element_at(pool, next);
            Word bits = element.bits;
            if (step && bits)
                bits = moved(bits, periods[element.base * PAYLOAD + lane()], steps[step]);
            writer.add(element.base, bits, visits);
            next = element.next;
        }
    }

    // For the pointer's elements whose base is `part` modulo `parts`.
    EVERYWHERE void apply(Job job, Index part, Index parts) {
        if (job.kind == MOVE) return join(job.into, job.from, job.detail);
        int last = 0;
        for (Word next = follow(pool.heads + job.pointer); next; visits++) {
            Element element = element_at(pool, next);
            next = element.next;
            if ((Index)element.base % parts != part) continue;
            for (unsigned filled = lanes_where(element.bits != 0); filled;) {
                int owner = take_lowest(filled);
                Index first = channels[job.detail] + (element.base * PAYLOAD + owner) * 64;
                if (first >= channels[job.detail + 1]) return;
                Word word = from_lane(element.bits, owner);
                for (int bit = lane(); bit < 64; bit += LANES)
                    apply_to_nodes(job, word >> bit & 1 ? cells[first + bit] : 0, last);
            }
        }
    }

    // Each lane brings a node, or 0.
    EVERYWHERE void apply_to_nodes(Job job, int mine, int &last) {
        if (job.kind == GATHER) mine = pool.heads[job.from + mine] ? leaders[mine] : 0;
        for (unsigned some = lanes_where(mine != 0); some;) {
            int node = from_lane(mine, take_lowest(some));
            if (node == last) continue;
            last = node;
            if (job.kind == GATHER)
                join(job.into, job.from + node, 0);
            else
                join(job.into + node, job.from, 0);
        }
    }
};

// Warp-centric: a warp takes a variable, and does all of its jobs.
KERNEL by_variable(Index count, const int *starts, const Job *jobs, Word *elements, Word *heads,
                   Word *used, Index end, const Step *steps, const int *periods, const int *cells,
                   const int *channels, const int *leaders, Word *loads) {
    Worker worker{{elements, heads, used, end}, steps, periods, cells, channels, leaders, 0};
    EACH_WARP(variable, count)
        for (int job = starts[variable]; job < starts[variable + 1]; job++)
            worker.apply(jobs[job], 0, 1);
    if (lane() == 0) loads[this_warp()] = worker.visits;
}

// The task pool: a warp that is free takes the next part of any job.
KERNEL from_pool(Index count, const int *job_of, const int *starts, Word *taken, const Job *jobs,
                 Word *elements, Word *heads, Word *used, Index end, const Step *steps,
                 const int *periods, const int *cells, const int *channels, const int *leaders,
                 Word *loads) {
    Worker worker{{elements, heads, used, end}, steps, periods, cells, channels, leaders, 0};
    for (Index task; (task = from_lane(lane() == 0 ? atomicAdd(taken, 1ull) : 0, 0)) < count;) {
        int job = job_of[task];
        worker.apply(jobs[job], task - starts[job], starts[job + 1] - starts[job]);
    }
    if (lane() == 0) loads[this_warp()] = worker.visits;
}

KERNEL seed(Index count, const int *lists, const int *columns, Word *elements, Word *heads,
            Word *used, Index end) {
    Pool pool{elements, heads, used, end};
    EACH_WARP(item, count) {
        Word visits = 0, word = columns[item] / 64;
        Word bits = word % PAYLOAD == (Word)lane() ? 1ull << columns[item] % 64 : 0;
        Writer(pool, lists[item]).add(word / PAYLOAD, bits, visits);
    }
}

// Adds what has arrived at a node to its set, and leaves only what was new as its news.
// Hashes and sizes are of its set, then of its news.
KERNEL commit(Index nodes, Word *elements, Word *heads, Word *used, Index end, Word *hashes,
              Word *sizes) {
    Pool pool{elements, heads, used, end};
    EACH_WARP(node, nodes) {
        Writer all(pool, node);
        Word hash = 0, size = 0, visits = 0, *tail = heads + nodes + node;
        for (Word next = follow(heads + 2 * nodes + node); next;) {
            Element element = element_at(pool, next);
            Word news = all.add(element.base, element.bits, visits);
            if (lanes_where(news != 0)) {
                if (lane() < PAYLOAD) pool.at(next)[lane()] = news;
                if (lane() == 0) *tail = next;
                tail = pool.at(next) + NEXT;
            }
            // Bit by bit, so that a set's hash does not depend on the order in which it grew.
            for (Index place = element.base * PAYLOAD + lane(); news; size++)
                hash += scrambled(1ull << take_lowest(news), place);
            next = element.next;
        }
        hash = sum_of_lanes(hash), size = sum_of_lanes(size);
        if (lane() != 0) continue;
        *tail = 0;
        hashes[node] += hash, hashes[nodes + node] = hash;
        sizes[node] += size, sizes[nodes + node] = size;
    }
}

EVERYWHERE bool are_equal(const Pool &pool, Index list, Index other) {
    Word ours = follow(pool.heads + list), theirs = follow(pool.heads + other);
    while (ours && theirs) {
        Element a = element_at(pool, ours), b = element_at(pool, theirs);
        if (lanes_where(a.bits != b.bits) || a.base != b.base) return false;
        ours = a.next, theirs = b.next;
    }
    return ours == theirs;
}

// Makes a node its own leader unless both its set and its news really equal its leader's.
KERNEL confirm(Index nodes, int *leaders, Word *elements, Word *heads) {
    Pool pool{elements, heads, nullptr, 0};
    EACH_WARP(node, nodes) {
        int leader = leaders[node];
        if (leader == node) continue;
        bool is_equal =
            are_equal(pool, node, leader) && are_equal(pool, nodes + node, nodes + leader);
        if (!is_equal && lane() == 0) leaders[node] = node;
    }
}

KERNEL write_rows(Index count, const int *chosen, Word *elements, Word *heads, Word *rows,
                  Index width) {
    Pool pool{elements, heads, nullptr, 0};
    EACH_WARP(row, count)
        for (Word next = follow(heads + chosen[row]); next;) {
            Element element = element_at(pool, next);
            if (element.bits) rows[row * width + element.base * PAYLOAD + lane()] = element.bits;
            next = element.next;
        }
}
