// What `library.py` calls.

#include "merge.hpp"
#include "solver.hpp"

namespace {

// The distinct sets of an answer, as `solution.py` keeps them.
struct Rows {
    std::vector<int> of_node, rows;
    std::vector<Node> blocks{Node{}};

    Rows(const Solver &solver, int width) : sets(solver.sets), place(sets.size()), width(width) {
        std::vector<int> row_of_set(sets.size());
        rows.resize(width);
        for (Set set : solver.answer) {
            if (set && !row_of_set[set]) {
                row_of_set[set] = rows.size() / width;
                rows.resize(rows.size() + width);
                add_to_last_row(set);
            }
            of_node.push_back(row_of_set[set]);
        }
    }

  private:
    const Sets &sets;
    std::vector<int> place;
    size_t width;

    void add_to_last_row(Set set) {
        if (!sets.is_leaf(set)) {
            for (Set child : sets[set].children)
                if (child) add_to_last_row(child);
            return;
        }
        if (!place[set]) place[set] = blocks.size(), blocks.push_back(sets[set]);
        rows[rows.size() - width + sets.block(set)] = place[set];
    }
};

}  // namespace

// Hands an array to Python, which copies it.
typedef void Give(const void *items, size_t bytes);

template <typename Item> static void give_all(Give give, const std::vector<Item> &items) {
    give(items.data(), items.size() * sizeof(Item));
}

// Both return whether there was enough memory.
extern "C" bool merge(const Rule *rules, int count, const int *is_stored_to, int variables,
                      Give give) try {
    Merger merger({rules, rules + count}, is_stored_to, variables);
    give_all(give, merger.node_of);
    give_all(give, merger.levels);
    give_all(give, merger.rules);
    return true;
} catch (const std::bad_alloc &) {
    return false;
}

extern "C" bool solve(const Problem *problem, int threads, size_t bytes, Give give) try {
    size_t capacity = std::clamp<size_t>(bytes / Sets::BYTES_PER_NODE, 1, Set(-1));
    int table_bits = 10;
    while ((1l << table_bits) < 2l * problem->rule_count) table_bits++;
    Solver solver(*problem, threads, capacity, table_bits);
    solver.solve();
    if (solver.sets.is_full()) return false;
    Rows rows(solver, problem->blocks);
    give_all(give, rows.of_node);
    give_all(give, rows.rows);
    give_all(give, rows.blocks);
    give_all<long>(give, {solver.rounds, solver.visits, (long)solver.sets.size()});
    return true;
} catch (const std::bad_alloc &) {
    return false;
}
