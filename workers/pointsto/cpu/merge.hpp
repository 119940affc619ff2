// Finds variables that must get equal answers, before solving.
//
// First each cycle of copies becomes one variable (Tarjan). Then variables are numbered by what
// flows into them, as values are in a compiler (Hardekopf and Lin, SAS 2007). One that a store can
// reach, or that depends on itself, is equal to no other.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>
#include <vector>

#include "rules.hpp"

class Merger {
  public:
    std::vector<Rule> rules;
    std::vector<int> node_of, levels{0};

    Merger(std::vector<Rule> given, const int *is_stored_to, int variables)
        : rules(std::move(given)), node_of(variables, UNSEEN), is_apart(variables) {
        std::vector<int> leader = collapse_cycles();
        for (int variable = 0; variable < variables; variable++)
            is_apart[leader[variable]] |= is_stored_to[variable];
        rename(leader);
        number_values();
        for (int variable = 0; variable < variables; variable++)
            node_of[variable] = node_of[leader[variable]];
        order_by_level();
    }

  private:
    static constexpr int UNSEEN = -1, OPEN = -2;
    struct Visit {
        int variable, next;
    };
    std::vector<char> is_apart;
    std::vector<Rule> spare;
    std::vector<int> starts;  // of each target's rules
    // The inputs of each node that others may share, end to end, and a hash table of those nodes.
    struct Numbered {
        int node, first, count;
    };
    std::vector<Rule> all_inputs, inputs;
    std::vector<Numbered> by_inputs;

    static bool before(const Rule &a, const Rule &b) {
        return std::tie(a.target, a.kind, a.source, a.detail) <
               std::tie(b.target, b.kind, b.source, b.detail);
    }

    static bool same(const Rule &a, const Rule &b) { return !memcmp(&a, &b, sizeof a); }

    template <typename Place> static Place sort_uniquely(Place begin, Place end) {
        if (end - begin < 2) return end;
        std::sort(begin, end, [](const Rule &a, const Rule &b) { return before(a, b); });
        return std::unique(begin, end, [](const Rule &a, const Rule &b) { return same(a, b); });
    }

    static bool is_idle(const Rule &rule) {
        bool has_no_source = rule.kind != ADDRESS && rule.source == 0;
        return rule.target == 0 || has_no_source || (rule.is_copy() && rule.target == rule.source);
    }

    // Also sorts the rules by target, which is a counting sort.
    void rename(const std::vector<int> &name) {
        starts.assign(node_of.size() + 1, 0);
        for (Rule &rule : rules) {
            rule = {rule.kind, name[rule.target], name[rule.source], rule.detail};
            starts[rule.target] += !is_idle(rule);
        }
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        spare.resize(starts.back());
        for (const Rule &rule : rules)
            if (!is_idle(rule)) spare[--starts[rule.target]] = rule;
        rules.swap(spare);
    }

    void drop_repeats() {
        auto kept = rules.begin();
        for (size_t node = 0; node < levels.size(); node++) {
            auto begin = rules.begin() + starts[node];
            for (auto end = sort_uniquely(begin, rules.begin() + starts[node + 1]); begin < end;)
                *kept++ = *begin++;
        }
        rules.erase(kept, rules.end());
    }

    std::vector<int> collapse_cycles() {
        std::vector<int> leader(node_of.size()), entered(node_of.size()), lowest(entered), waiting;
        std::iota(leader.begin(), leader.end(), 0);
        rename(leader);
        const int DONE = leader.size() + 1;
        int clock = 0;
        std::vector<Visit> path;
        auto enter = [&](int variable) {
            entered[variable] = lowest[variable] = ++clock;
            waiting.push_back(variable);
            path.push_back({variable, starts[variable]});
        };
        for (int root = 1; root < (int)leader.size(); root++) {
            if (!entered[root]) enter(root);
            while (!path.empty()) {
                auto &[variable, next] = path.back();
                if (next < starts[variable + 1]) {
                    const Rule &rule = rules[next];
                    if (rule.is_copy() && !entered[rule.source]) {
                        enter(rule.source);
                        continue;
                    }
                    if (rule.is_copy())
                        lowest[variable] = std::min(lowest[variable], lowest[rule.source]);
                    next++;
                    continue;
                }
                while (lowest[variable] == entered[variable]) {
                    leader[waiting.back()] = variable;
                    lowest[waiting.back()] = DONE;
                    waiting.pop_back();
                }
                path.pop_back();
            }
        }
        return leader;
    }

    int new_node() {
        levels.push_back(1);
        return levels.size() - 1;
    }

    void number_values() {
        node_of[0] = 0;
        by_inputs.resize(std::min(node_of.size(), rules.size()) * 5 / 4 + 1);
        std::vector<Visit> path;
        for (int root = 1; root < (int)node_of.size(); root++) {
            if (node_of[root] == UNSEEN) path.push_back({root, starts[root]}), node_of[root] = OPEN;
            while (!path.empty()) {
                auto &[variable, next] = path.back();
                if (next == starts[variable + 1]) {
                    number(variable);
                    path.pop_back();
                    continue;
                }
                const Rule &rule = rules[next++];
                if (rule.kind == STORE) continue;
                if (node_of[rule.source] == OPEN) node_of[rule.source] = new_node();
                if (node_of[rule.source] == UNSEEN) {
                    node_of[rule.source] = OPEN;
                    path.push_back({rule.source, starts[rule.source]});
                }
            }
        }
    }

    void number(int variable) {
        inputs.clear();
        int level = 1;
        for (int at = starts[variable]; at < starts[variable + 1]; at++) {
            const Rule &rule = rules[at];
            if (rule.kind == STORE || (rule.kind != ADDRESS && node_of[rule.source] == 0)) continue;
            inputs.push_back({rule.kind, 0, node_of[rule.source], rule.detail});
            level = std::max(level, levels[node_of[rule.source]] + 1);
        }
        inputs.erase(sort_uniquely(inputs.begin(), inputs.end()), inputs.end());
        int &node = node_of[variable];
        if (node == OPEN && !is_apart[variable]) {
            if (inputs.empty() || (inputs.size() == 1 && inputs[0].is_copy())) {
                node = inputs.empty() ? 0 : inputs[0].source;
                return;
            }
            Numbered &known = entry_for_inputs();
            if ((node = known.node)) return;
            known = {node = new_node(), int(all_inputs.size()), int(inputs.size())};
            all_inputs.insert(all_inputs.end(), inputs.begin(), inputs.end());
        }
        if (node == OPEN) node = new_node();
        levels[node] = level;
    }

    Numbered &entry_for_inputs() {
        unsigned long hash = 0;
        for (const Rule &rule : inputs)
            for (unsigned part : {rule.source, rule.detail * 4 + rule.kind})
                hash = ((hash ^ hash >> 32) + part) * 0x9e3779b97f4a7c15;
        for (size_t at = (hash >> 32) * by_inputs.size() >> 32;; at = (at + 1) % by_inputs.size()) {
            Numbered &entry = by_inputs[at];
            auto own = all_inputs.begin() + entry.first;
            if (!entry.node || std::equal(own, own + entry.count, inputs.begin(), inputs.end(), same))
                return entry;
        }
    }

    void order_by_level() {
        std::vector<int> place(levels.size()), sorted(levels.size());
        std::vector<int> firsts(*std::max_element(levels.begin(), levels.end()) + 2);
        for (int level : levels) firsts[level + 1]++;
        std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
        for (size_t node = 0; node < levels.size(); node++)
            sorted[place[node] = firsts[levels[node]]++] = levels[node];
        for (int &node : node_of) node = place[node];
        levels.swap(sorted);
        rename(node_of);
        drop_repeats();
    }
};
