// Finds variables that must get equal answers, before solving.
//
// First each cycle of copies becomes one variable (Tarjan). Then variables are numbered by what
// flows into them, as values are in a compiler (Hardekopf and Lin, SAS 2007). One that a store can
// reach, or that depends on itself, is equal to no other.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <tuple>
#include <unordered_map>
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
    std::vector<int> starts;  // of each target's rules
    std::unordered_map<std::string, int> node_of_inputs;

    static bool before(const Rule &a, const Rule &b) {
        return std::tie(a.target, a.kind, a.source, a.detail) <
               std::tie(b.target, b.kind, b.source, b.detail);
    }

    static void sort_uniquely(std::vector<Rule> &some) {
        std::sort(some.begin(), some.end(), before);
        auto same = [](const Rule &a, const Rule &b) { return !before(a, b); };
        some.erase(std::unique(some.begin(), some.end(), same), some.end());
    }

    static bool is_idle(const Rule &rule) {
        bool has_no_source = rule.kind != ADDRESS && rule.source == 0;
        return rule.target == 0 || has_no_source || (rule.is_copy() && rule.target == rule.source);
    }

    void rename(const std::vector<int> &name) {
        for (Rule &rule : rules)
            rule = {rule.kind, name[rule.target], name[rule.source], rule.detail};
        rules.erase(std::remove_if(rules.begin(), rules.end(), is_idle), rules.end());
        sort_uniquely(rules);
        starts.assign(node_of.size() + 1, 0);
        for (const Rule &rule : rules) starts[rule.target + 1]++;
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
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
        std::vector<Rule> inputs;
        int level = 1;
        for (int at = starts[variable]; at < starts[variable + 1]; at++) {
            const Rule &rule = rules[at];
            if (rule.kind == STORE || (rule.kind != ADDRESS && node_of[rule.source] == 0)) continue;
            inputs.push_back({rule.kind, 0, node_of[rule.source], rule.detail});
            level = std::max(level, levels[node_of[rule.source]] + 1);
        }
        sort_uniquely(inputs);
        int &node = node_of[variable];
        if (node == OPEN && !is_apart[variable]) {
            if (inputs.empty() || (inputs.size() == 1 && inputs[0].is_copy())) {
                node = inputs.empty() ? 0 : inputs[0].source;
                return;
            }
            std::string key((const char *)inputs.data(), inputs.size() * sizeof(Rule));
            auto [found, is_new] = node_of_inputs.try_emplace(std::move(key), levels.size());
            node = found->second;
            if (!is_new) return;
            new_node();
        }
        if (node == OPEN) node = new_node();
        levels[node] = level;
    }

    void order_by_level() {
        std::vector<int> order(levels.size()), place(levels.size());
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [&](int a, int b) { return levels[a] < levels[b]; });
        for (size_t at = 0; at < order.size(); at++) place[order[at]] = at;
        for (int &node : node_of) node = place[node];
        std::sort(levels.begin(), levels.end());
        rename(node_of);
    }
};
