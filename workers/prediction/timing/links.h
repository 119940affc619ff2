/* Messages flow through links, and those that meet on one share it fairly: all speed up together
   until a link is full, and the rest go on. That is max-min fairness.
   A rate of 1 is that of a message alone, and a link has room for 1. As under TCP, a message
   speeds up in inverse proportion to the length of its route. */

/* Its links are a trunk and then, for each hop, the one that it takes and one of the way back. */
typedef struct { const int32_t *links; int32_t count; float against, shared; double rate; } Flow;
typedef struct { double load, unsettled, room; } Link;

typedef struct {
    Link *links;
    Flow *flows;
    Queue ends;
    Due *unsettled; /* while sharing: the flows that can still speed up, with the work they have left */
    int is_stale;
    int64_t credit; /* for sharing. Without it flows keep their rates, which bounds a replay's time */
} Fabric;

enum { FIRST_CREDIT = 1 << 23, CREDIT_PER_FLOW = 16 };

static double use(const Flow *flow, int hop) { return hop % 2 ? 1 : hop ? flow->against : flow->shared; }
static double weight(const Flow *flow) { return 4.0 / (flow->count > 1 ? flow->count - 1 : 1); }

static void start_flow(Fabric *fabric, int32_t number, Flow flow, double now, double seconds) {
    double load = 1;
    for (int hop = 0; hop < flow.count; hop++)
        if (use(&flow, hop)) load = fmax(load, fabric->links[flow.links[hop]].load += use(&flow, hop));
    flow.rate = 1 / load;
    fabric->flows[number] = flow;
    put(&fabric->ends, now + seconds * load, number);
    fabric->is_stale |= load > 1 + 1e-9;
    fabric->credit += CREDIT_PER_FLOW;
}

static int32_t end_flow(Fabric *fabric) {
    int32_t number = take_next(&fabric->ends);
    const Flow *flow = &fabric->flows[number];
    for (int hop = 0; hop < flow->count; hop++) {
        Link *link = &fabric->links[flow->links[hop]];
        fabric->is_stale |= link->load > 1 + 1e-9;
        link->load -= use(flow, hop);
    }
    return number;
}

/* Its rate over its weight, at which the first of its links is full. */
static double highest_level(const Fabric *fabric, const Flow *flow) {
    double level = 1 / weight(flow);
    for (int hop = 0; hop < flow->count; hop++) {
        const Link *link = &fabric->links[flow->links[hop]];
        if (use(flow, hop) && link->room < level * link->unsettled) level = link->room / link->unsettled;
    }
    return level;
}

static void share(Fabric *fabric, double now) {
    int left = fabric->ends.count;
    for (int at = 0; at < left; at++) {
        Due end = fabric->ends.items[at];
        const Flow *flow = &fabric->flows[end.what];
        fabric->unsettled[at] = (Due){fmax(end.time - now, 0) * flow->rate, end.what};
        for (int hop = 0; hop < flow->count; hop++) {
            Link *link = &fabric->links[flow->links[hop]];
            link->room = 1, link->unsettled = 0;
        }
    }
    for (int at = 0; at < left; at++) {
        const Flow *flow = &fabric->flows[fabric->unsettled[at].what];
        for (int hop = 0; hop < flow->count; hop++)
            fabric->links[flow->links[hop]].unsettled += use(flow, hop) * weight(flow);
    }
    fabric->ends.count = fabric->is_stale = 0;
    while (left) {
        double least = INFINITY;
        fabric->credit -= left;
        for (int at = 0; at < left; at++) {
            Flow *flow = &fabric->flows[fabric->unsettled[at].what];
            least = fmin(least, flow->rate = highest_level(fabric, flow));
        }
        for (int at = left - 1; at >= 0; at--) {
            Due work = fabric->unsettled[at];
            Flow *flow = &fabric->flows[work.what];
            /* Those within a hundredth of the slowest settle with it, to save rounds. */
            if (flow->rate > least * 1.01) continue;
            flow->rate *= weight(flow);
            for (int hop = 0; hop < flow->count; hop++) {
                Link *link = &fabric->links[flow->links[hop]];
                link->room -= flow->rate * use(flow, hop), link->unsettled -= use(flow, hop) * weight(flow);
            }
            put(&fabric->ends, now + work.time / flow->rate, work.what);
            fabric->unsettled[at] = fabric->unsettled[--left];
        }
    }
}
