// Solves in rounds. Loads and stores never become edges: a load gathers over the tree of its
// pointer's set, and a store pushes its value down that tree. Pointers that share a subtree share
// that work, which is group propagation at every level at once.
//
// Sets only grow, and the last round changes nothing. So the threads need not agree on any order.
#pragma once

#include "rules.hpp"
#include "sets.hpp"

// The arrays of `problem.py`.
struct Problem {
    int nodes, rule_count, guard_count, channel_count, blocks, functions, few_functions;
    const Rule *rules;
    const Guard *guards;
    const Step *steps;
    const int *periods, *cells, *channels;
};

class Solver {
  public:
    Sets sets;
    std::vector<std::atomic<Set>> answer;
    long rounds = 0;
    std::atomic<long> visits{0};  // of blocks, by loads and stores

    Solver(const Problem &problem, int threads, size_t capacity, int table_bits)
        : sets(problem.blocks, problem.periods, problem.steps, capacity, table_bits),
          answer(problem.nodes), problem(problem), threads(threads), gathers(table_bits - 1),
          written(capacity), contents(problem.channels[problem.channel_count]),
          editions(problem.channel_count),
          waiting(problem.guards, problem.guards + problem.guard_count) {
        for (const Rule *rule = problem.rules; rule < problem.rules + problem.rule_count; rule++) {
            if (rule->kind == STORE) {
                stores.push_back({*rule});
                continue;
            }
            if (rule->kind == ADDRESS) {
                grow(rule->target, sets.single(rule->detail));
                continue;
            }
            if (pulls.empty() || pulls.back().target != rule->target)
                starts.push_back(pulls.size());
            pulls.push_back({*rule});
            if (rule->kind == LOAD) editions[rule->detail].resize(sets.first_leaf + problem.blocks);
        }
        starts.push_back(pulls.size());
        find_pushed_nodes();
    }

    void solve() {
        do {
            rounds++;
            has_grown = false;
            read_cells();
#pragma omp parallel num_threads(threads)
            {
                std::vector<Set> inflow;
#pragma omp for schedule(dynamic, 64)
                for (size_t node = 1; node < starts.size(); node++)
                    pull(starts[node - 1], starts[node], inflow);
            }
            store();
            for (const Guard &guard : in_effect) grow(guard.target, answer[guard.source]);
            if (!has_grown) test_guards();
        } while (has_grown && !sets.is_full());
    }

  private:
    static constexpr int WRITING = 1;
    // With what it was last applied to.
    struct Applied : Rule {
        Set source_set = 0;
        unsigned other = 0;  // a store's pointer, or the edition of a load's channel
    };
    struct Write {
        int channel;
        Set where, what;
    };
    const Problem problem;
    const int threads;
    std::vector<Applied> pulls, stores;
    std::vector<int> starts;  // of each target's pulls
    std::vector<char> is_pushed;  // by node: it may also grow by an address, a store or a guard
    Memo gathers;
    Reserved<Set> written;      // what every field under a node has been given
    std::vector<Set> contents;  // of the cells, as the round began
    // By channel and position: a number that is new whenever a cell under there has changed.
    std::vector<std::vector<unsigned>> editions;
    unsigned last_edition = 0;
    std::vector<Guard> waiting, in_effect;
    alignas(64) std::atomic<bool> has_grown{false};

    void find_pushed_nodes() {
        std::vector<char> is_stored_through(problem.channel_count);
        for (const Rule &rule : stores) is_stored_through[rule.detail] = true;
        for (const std::atomic<Set> &set : answer) is_pushed.push_back(set != 0);
        for (const Guard &guard : waiting) is_pushed[guard.target] = true;
        for (int channel = 0; channel < problem.channel_count; channel++)
            for (int at = problem.channels[channel]; at < problem.channels[channel + 1]; at++)
                is_pushed[problem.cells[at]] |= is_stored_through[channel];
    }

    int blocks_of(int channel) const {
        return (problem.channels[channel + 1] - problem.channels[channel]) / BLOCK_BITS;
    }

    template <typename Visit>
    void for_cells(const Node &leaf, int block, int channel, Visit visit) {
        int start = problem.channels[channel] + block * BLOCK_BITS;
        for (int at = 0; at < BLOCK_WORDS; at++)
            for (Word word = leaf.words[at]; word; word &= word - 1)
                visit(start + at * 64 + __builtin_ctzll(word));
        visits.fetch_add(1, RELAXED);
    }

    void grow(int node, Set more) {
        for (Set had = answer[node];;) {
            Set now = sets.united(had, more);
            if (now == had) return;
            if (answer[node].compare_exchange_strong(had, now)) break;
        }
        if (!has_grown.load(RELAXED)) has_grown = true;
    }

    void replace(int node, Set larger) {
        if (answer[node].load(RELAXED) == larger) return;
        answer[node].store(larger, std::memory_order_release);
        if (!has_grown.load(RELAXED)) has_grown = true;
    }

    bool holds(const Guard &guard) {
        Set tested = answer[guard.tested], source = answer[guard.source];
        if (guard.condition == FEW) {
            int functions = sets.count_before(tested, problem.functions);
            return functions > 0 && functions <= problem.few_functions;
        }
        if (!tested || guard.condition == FALLBACK) return !tested;
        return sets.overlap(source, tested) && !sets.includes(tested, source);
    }

    // All conditions are tested on the same answer, before any of the copies is made.
    void test_guards() {
        auto due = std::partition(waiting.begin(), waiting.end(),
                                  [&](const Guard &guard) { return !holds(guard); });
        in_effect.insert(in_effect.end(), due, waiting.end());
        waiting.erase(due, waiting.end());
        for (const Guard &guard : in_effect) grow(guard.target, answer[guard.source]);
    }

    void read_cells() {
        for (int channel = 0; channel < problem.channel_count; channel++) {
            if (editions[channel].empty()) continue;
            for (int block = 0; block < blocks_of(channel); block++) {
                int start = problem.channels[channel] + block * BLOCK_BITS;
                bool has_changed = false;
                for (int at = start; at < start + BLOCK_BITS; at++) {
                    Set now = answer[problem.cells[at]].load(RELAXED);
                    has_changed |= now != contents[at];
                    contents[at] = now;
                }
                if (!has_changed) continue;
                editions[channel][0] = ++last_edition;
                for (int at = sets.first_leaf + block; at > 0; at = (at - 1) / CHILDREN)
                    editions[channel][at] = last_edition;
            }
        }
    }

    void pull(int begin, int end, std::vector<Set> &inflow) {
        int target = pulls[begin].target;
        // Once more at once for each step round a loop such as p = p + 1.
        for (bool feeds_itself = true; feeds_itself && !sets.is_full();) {
            feeds_itself = false;
            inflow.clear();
            for (Applied *rule = &pulls[begin]; rule < pulls.data() + end; rule++) {
                Set source = answer[rule->source];
                unsigned edition = rule->kind == LOAD ? editions[rule->detail][0] : 0;
                if (source == rule->source_set && edition == rule->other) continue;
                rule->source_set = source, rule->other = edition;
                feeds_itself |= rule->source == target;
                bool loads = rule->kind == LOAD;
                inflow.push_back(loads ? gathered(source, rule->detail)
                                       : sets.moved_by(source, rule->detail));
            }
            if (inflow.empty()) return;
            Set all = sets.united(inflow.data(), inflow.data() + inflow.size());
            // If all that flows in is new, it includes what the target had.
            if (is_pushed[target] || int(inflow.size()) < end - begin) grow(target, all);
            else replace(target, all);
        }
    }

    Set gathered(Set pointer, int channel) {
        unsigned edition = pointer ? editions[channel][sets.position(pointer)] : 0;
        if (edition == 0) return 0;
        return gathers.of(pointer, edition, [&] {
            Set found[BLOCK_BITS], *end = found, previous = 0;
            if (sets.is_leaf(pointer))
                for_cells(sets[pointer], sets.block(pointer), channel, [&](int cell) {
                    if (contents[cell] && contents[cell] != previous)
                        *end++ = previous = contents[cell];
                });
            else
                for (Set child : sets[pointer].children) *end++ = gathered(child, channel);
            return sets.united(found, end);
        });
    }

    void store() {
        std::vector<Write> writes;
        for (Applied &rule : stores) {
            Set where = answer[rule.target], what = answer[rule.source];
            if (where && what && (where != rule.other || what != rule.source_set))
                writes.push_back({rule.detail, where, what});
            rule.other = where, rule.source_set = what;
        }
        combine(writes);
        for (int level = 0; level < sets.height; level++) {
            std::vector<Write> below;
            for (const Write &write : writes)
                for (Set child : sets[write.where].children)
                    if (child && (write.channel != WRITING || written[child] != write.what))
                        below.push_back({write.channel, child, write.what});
            combine(below);
            writes.swap(below);
        }
        scatter(writes);
    }

    // Leaves one write for each place, and none that has been made before.
    void combine(std::vector<Write> &writes) {
        auto place = [](const Write &write) { return Word(write.channel) << 32 | write.where; };
        std::sort(writes.begin(), writes.end(),
                  [&](auto &a, auto &b) { return place(a) < place(b); });
        std::vector<size_t> runs;
        std::vector<Set> values;
        for (size_t at = 0; at < writes.size(); at++) {
            if (at == 0 || place(writes[at]) != place(writes[at - 1])) runs.push_back(at);
            values.push_back(writes[at].what);
        }
        std::vector<Write> combined(runs.size());
        runs.push_back(writes.size());
#pragma omp parallel for num_threads(threads) schedule(dynamic, 32)
        for (size_t run = 0; run < combined.size(); run++) {
            Write write = writes[runs[run]];
            write.what = sets.united(values.data() + runs[run], values.data() + runs[run + 1]);
            if (write.channel == WRITING) {
                Set &before = written[write.where], all = sets.united(before, write.what);
                write.what = all == before ? 0 : before = all;
            }
            combined[run] = write;
        }
        writes.clear();
        for (const Write &write : combined)
            if (write.what) writes.push_back(write);
    }

    void scatter(const std::vector<Write> &writes) {
        std::vector<std::vector<Write>> by_block(contents.size() / BLOCK_BITS);
        for (const Write &write : writes)
            if (int block = sets.block(write.where); block < blocks_of(write.channel))
                by_block[problem.channels[write.channel] / BLOCK_BITS + block].push_back(write);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
        for (size_t block = 0; block < by_block.size(); block++) scatter_in_block(by_block[block]);
    }

    void scatter_in_block(std::vector<Write> &writes) {
        // Later sets tend to be larger, and to leave the others nothing to add.
        std::sort(writes.begin(), writes.end(), [](auto &a, auto &b) { return a.what > b.what; });
        for (size_t next = 0; next < writes.size();) {
            const Write &write = writes[next];
            Node places{};
            for (; next < writes.size() && writes[next].what == write.what; next++)
                for (int at = 0; at < BLOCK_WORDS; at++)
                    places.words[at] |= sets[writes[next].where].words[at];
            Set holds_it = write.what;
            for_cells(places, sets.block(write.where), write.channel, [&](int cell) {
                int node = problem.cells[cell];
                if (node == 0 || answer[node] == holds_it) return;
                grow(node, write.what);
                holds_it = answer[node];
            });
        }
    }
};
