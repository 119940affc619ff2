/* CMcK: the Cuthill-McKee ordering of a symmetric pattern, into `indices`. Wherever there is a
 * choice of nodes, the lowest degree goes first, and then the lowest number. */
#include "sparse_kernel.h"

static int degree(const struct problem *p, int node) { return p->start[node + 1] - p->start[node]; }

static int precedes(const struct problem *p, int one, int other) {
    return degree(p, one) < degree(p, other) || (degree(p, one) == degree(p, other) && one < other);
}

static void shell_sort(const struct problem *p, int *nodes, int count) {
    int gap = 1;
    while (gap < count / 3) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (int i = gap; i < count; i++) {
            int node = nodes[i], j = i;
            for (; j >= gap && precedes(p, node, nodes[j - gap]); j -= gap)
                nodes[j] = nodes[j - gap];
            nodes[j] = node;
        }
    }
}

void kernel(const struct problem *p) {
    int n = p->rows, placed = 0, visited = 0;
    int *order = p->indices, *is_placed = p->marks, *by_degree = is_placed + n;
    int *next = by_degree + n;
    for (int d = 0; d <= n + 1; d++) next[d] = 0;
    for (int i = 0; i < n; i++) next[degree(p, i) + 1]++;
    for (int d = 0; d < n; d++) next[d + 1] += next[d];
    for (int i = 0; i < n; i++) by_degree[next[degree(p, i)]++] = i;
    for (int i = 0; i < n; i++) is_placed[i] = 0;

    for (int i = 0; i < n; i++) {
        int root = by_degree[i];
        if (is_placed[root]) continue;
        is_placed[root] = 1;
        order[placed++] = root;
        while (visited < placed) {
            int node = order[visited++], first_new = placed;
            for (int k = p->start[node]; k < p->start[node + 1]; k++) {
                int neighbour = p->column[k];
                if (is_placed[neighbour]) continue;
                is_placed[neighbour] = 1;
                order[placed++] = neighbour;
            }
            shell_sort(p, order + first_new, placed - first_new);
        }
    }
}
