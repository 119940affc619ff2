/* A discrete-event simulator for the ranks' sends, receives and computation. It accounts for waiting,
   for filling a pipeline and for contention on links. messages.py sets the costs. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "queue.h"
#include "links.h"

enum { WORK, SEND, RECEIVE, PROBE, WAIT, COLLECTIVE, MARK, JUMP };
enum { ANY = -1, NONE = -1 };

typedef struct {
    int64_t request, request_bytes; /* an address, or 0 if the call blocks */
    int64_t iteration;              /* a hash of the counters of the loops around the call */
    int32_t kind, node, rank, tag, context;
    int32_t peer; /* for a collective, its instance; for a mark or a jump, its loop's depth */
    int32_t ranks, position, root; /* of a collective: its size, and who this and its root are */
    int32_t route;                 /* where a message's starts in the table */
    int32_t sender;                /* a result: the event that sent to this one */
    float bytes;
    float seconds; /* of work or a collective; of a message or a probe's envelope, one way; a jump's factor */
    float late, early, gap; /* `early` is negative if the send has to wait */
    float against, shared;  /* a message's use of the links that run the other way, and of its trunk */
    float scale;            /* of a message's costs */
    float weight;           /* how many events of the whole run it stands for */
    float critical;         /* a result: its seconds on the critical path */
} Event;

typedef struct { int32_t first, last; } List;
typedef struct {
    double posted, done, flowing, passed; /* `passed` is when its rank went on to the next event */
    int32_t next, next_open, receive;
    int32_t trigger;          /* the call, on any rank, whose posting set its completion off */
    int32_t previous, blamed; /* on the critical path: the event before, and whose cost lies between */
} Progress;
typedef struct { int32_t arrived, first, root, last; double latest; } Instance;

enum { MAX_DEPTH = 32 };
typedef struct {
    int32_t at, end, is_blocked, open;
    double clock, marks[MAX_DEPTH];
    List sends, receives; /* to this rank, and not yet matched */
} Rank;

typedef struct {
    Event *events;
    Progress *progress;
    Instance *instances;
    Rank *ranks;
    int32_t rank_count;
    Queue queue; /* ranks that go on; and, numbered after them, messages that start to flow */
    const int32_t *routes;
    Fabric fabric;
    double now;
} Replay;

static void finish(Replay *replay, int event, double time) {
    int rank = replay->events[event].rank;
    replay->progress[event].done = time;
    if (replay->ranks[rank].is_blocked) {
        replay->ranks[rank].is_blocked = 0;
        put(&replay->queue, replay->now, rank);
    }
}

static int fits(const Event *send, const Event *receive) {
    return send->context == receive->context
        && (receive->peer == ANY || receive->peer == send->rank)
        && (receive->tag == ANY || send->tag == ANY || receive->tag == send->tag);
}

static void append(Replay *replay, List *list, int event) {
    *(list->first == NONE ? &list->first : &replay->progress[list->last].next) = event;
    list->last = event;
}

/* The oldest event in the list that fits this one. Only a probe leaves a send where it is. */
static int take(Replay *replay, List *list, const Event *event) {
    for (int at = list->first, prior = NONE; at != NONE; prior = at, at = replay->progress[at].next) {
        const Event *other = &replay->events[at];
        if (!(event->kind == SEND ? fits(event, other) : fits(other, event))) continue;
        if (event->kind == PROBE) return at;
        *(prior == NONE ? &list->first : &replay->progress[prior].next) = replay->progress[at].next;
        if (list->last == at) list->last = prior;
        return at;
    }
    return NONE;
}

/* A message spends its latency, and then flows. It may have gone part of the way unasked. */
static void transfer(Replay *replay, int send, int receive) {
    const Event *message = &replay->events[send];
    Progress *progress = &replay->progress[send];
    replay->events[receive].sender = send;
    int is_waiting = message->seconds - (replay->now - progress->posted) <= message->late
        && replay->progress[receive].posted > progress->posted;
    replay->progress[receive].trigger = is_waiting ? receive : send;
    if (message->early < 0) progress->trigger = replay->progress[receive].trigger;
    if (replay->events[receive].kind == PROBE) {
        const Event *probe = &replay->events[receive];
        double asked = replay->progress[receive].posted;
        finish(replay, receive, fmax(asked + probe->late, progress->posted + probe->seconds));
        return;
    }
    double left = fmax(message->late, message->seconds - fmax(replay->now - progress->posted, 0));
    progress->receive = receive, progress->flowing = fmin(message->gap, left);
    put(&replay->queue, replay->now + left - progress->flowing, replay->rank_count + send);
}

static void flow(Replay *replay, int send) {
    const Event *message = &replay->events[send];
    const int32_t *row = replay->routes + message->route;
    Flow route = {row + 1, 1 + 2 * row[0], message->against, message->shared, 0};
    start_flow(&replay->fabric, send, route, replay->now, replay->progress[send].flowing);
}

static void arrive(Replay *replay, int send) {
    finish(replay, replay->progress[send].receive, replay->now);
    if (replay->events[send].early < 0) finish(replay, send, replay->now);
}

static void post_send(Replay *replay, Rank *rank, int at) {
    Event *event = &replay->events[at];
    if (event->early >= 0) replay->progress[at].done = rank->clock += event->early;
    Rank *to = &replay->ranks[event->peer];
    int receive;
    while ((receive = take(replay, &to->receives, event)) != NONE) {
        transfer(replay, at, receive);
        if (replay->events[receive].kind != PROBE) return;
    }
    append(replay, &to->sends, at);
}

static void post_collective(Replay *replay, Rank *rank, int at) {
    Event *event = &replay->events[at];
    Instance *instance = &replay->instances[event->peer];
    replay->progress[at].next = instance->arrived ? instance->first : NONE;
    if (!instance->arrived) instance->root = NONE;
    if (event->rank == event->root) instance->root = at;
    instance->first = at;
    if (rank->clock >= instance->latest) instance->latest = rank->clock, instance->last = at;
    if (++instance->arrived < event->ranks) return;
    for (; at != NONE; at = replay->progress[at].next) {
        replay->events[at].sender = instance->root, replay->progress[at].trigger = instance->last;
        finish(replay, at, instance->latest + event->seconds);
    }
}

static void post(Replay *replay, Rank *rank, int at) {
    Event *event = &replay->events[at];
    replay->progress[at].posted = rank->clock;
    if (event->request) {
        replay->progress[at].next_open = rank->open;
        rank->open = at;
    }
    if (event->kind == SEND) {
        post_send(replay, rank, at);
    } else if (event->kind == COLLECTIVE) {
        post_collective(replay, rank, at);
    } else {
        int send = take(replay, &rank->sends, event);
        if (send == NONE) append(replay, &rank->receives, at);
        else transfer(replay, send, at);
    }
}

static int before(const Replay *replay, int at) {
    return at && replay->events[at - 1].rank == replay->events[at].rank ? at - 1 : NONE;
}

/* Holds the rank at its event until a call has completed, and records what it waited for. */
static void wait_for(Replay *replay, Rank *rank, int call) {
    const Event *event = &replay->events[call];
    Progress *waiting = &replay->progress[rank->at];
    if (replay->progress[call].done <= rank->clock) return;
    rank->clock = replay->progress[call].done;
    waiting->previous = before(replay, replay->progress[call].trigger);
    waiting->blamed = event->kind == RECEIVE || event->kind == PROBE ? event->sender : call;
}

static int is_awaited(const Event *wait, const Event *open) {
    return open->request >= wait->request && open->request < wait->request + wait->request_bytes;
}

/* Requests are known by where they were stored. If several are awaited and none was stored there,
   they have been copied, and all that are open count. */
static int await(Replay *replay, Rank *rank, const Event *wait) {
    int is_all = !wait->request || wait->request_bytes > 8;
    for (int at = rank->open; at != NONE && is_all; at = replay->progress[at].next_open)
        is_all = !is_awaited(wait, &replay->events[at]);
    for (int at = rank->open; at != NONE; at = replay->progress[at].next_open)
        if ((is_all || is_awaited(wait, &replay->events[at])) && isnan(replay->progress[at].done))
            return 0;
    for (int32_t *link = &rank->open; *link != NONE;) {
        Progress *open = &replay->progress[*link];
        if (is_all || is_awaited(wait, &replay->events[*link])) {
            wait_for(replay, rank, *link);
            *link = open->next_open;
        } else {
            link = &open->next_open;
        }
    }
    return 1;
}

/* Returns whether the rank got past its event. */
static int step(Replay *replay, Rank *rank) {
    Event *event = &replay->events[rank->at];
    Progress *progress = &replay->progress[rank->at];
    switch (event->kind) {
    case WORK: rank->clock += event->seconds; return 1;
    case MARK: rank->marks[event->peer] = rank->clock; return 1;
    case JUMP: rank->clock += (rank->clock - rank->marks[event->peer]) * event->seconds; return 1;
    case WAIT: return await(replay, rank, event);
    }
    if (isnan(progress->posted)) post(replay, rank, rank->at);
    if (event->request) return 1;
    if (isnan(progress->done)) return 0;
    wait_for(replay, rank, rank->at);
    return 1;
}

/* Times that only rounding sets apart count as one: a head start, however small, would grow. */
static int is_later(const Replay *replay, double time) { return time > replay->now * (1 + 1e-14) + 1e-10; }

static void go_on(Replay *replay, int number) {
    Rank *rank = &replay->ranks[number];
    for (; rank->at < rank->end; rank->at++) {
        if (is_later(replay, rank->clock)) {
            put(&replay->queue, rank->clock, number);
            return;
        }
        if (!step(replay, rank)) {
            rank->is_blocked = 1;
            return;
        }
        replay->progress[rank->at].passed = rank->clock;
    }
}

static void play(Replay *replay) {
    Fabric *fabric = &replay->fabric;
    while (replay->queue.count || fabric->ends.count) {
        double next = fmin(next_time(&replay->queue), next_time(&fabric->ends));
        if (fabric->is_stale && fabric->credit > 0 && is_later(replay, next)) {
            share(fabric, replay->now);
            continue;
        }
        if (is_later(replay, next)) replay->now = next;
        if (next_time(&fabric->ends) < next_time(&replay->queue) || !replay->queue.count) {
            arrive(replay, end_flow(fabric));
            continue;
        }
        int what = take_next(&replay->queue);
        if (what < replay->rank_count) go_on(replay, what);
        else flow(replay, what - replay->rank_count);
    }
}

/* Lets each rank go of a call that nothing answers. Returns the first such event, from 1, or 0. */
static int64_t release(Replay *replay) {
    int64_t first = 0;
    for (int number = 0; number < replay->rank_count; number++) {
        Rank *rank = &replay->ranks[number];
        if (!rank->is_blocked) continue;
        replay->progress[rank->at].passed = rank->clock;
        rank->is_blocked = 0, rank->open = NONE, rank->at++;
        first = first ? first : rank->at;
        put(&replay->queue, replay->now, number);
    }
    return first;
}

/* Walks back from the rank that ends last. A jump is left out, since the weights stand for it. */
static void mark_critical_path(Replay *replay) {
    const Rank *last = replay->ranks;
    for (const Rank *rank = last; rank < replay->ranks + replay->rank_count; rank++)
        if (rank->clock > last->clock) last = rank;
    for (int at = last->clock > 0 ? last->end - 1 : NONE; at != NONE; at = replay->progress[at].previous) {
        const Progress *step = &replay->progress[at];
        double start = step->previous == NONE ? 0 : replay->progress[step->previous].passed;
        if (replay->events[at].kind != JUMP) replay->events[step->blamed].critical += step->passed - start;
    }
}

/* `events` are in order of rank. Returns the number, from 1, of the first that nothing answered;
   0 if there is none; or -1 if memory ran out. */
int64_t replay(Event *events, const int32_t *routes, int64_t count, int64_t ranks, int64_t instances,
               int64_t links, double *clocks) {
    void *room[] = {
        calloc(count + 1, sizeof(Progress)), calloc(instances + 1, sizeof(Instance)),
        calloc(ranks, sizeof(Rank)),         calloc(ranks + count, sizeof(Due)),
        calloc(links, sizeof(Link)),         calloc(count + 1, sizeof(Flow)),
        calloc(count + 1, sizeof(Due)),      calloc(count + 1, sizeof(Due)),
    };
    Fabric fabric = {room[4], room[5], {room[6], 0}, room[7], 0, FIRST_CREDIT};
    Replay all = {events, room[0], room[1], room[2], ranks, {room[3], 0}, routes, fabric, 0};
    int64_t stuck = 0, pieces = sizeof room / sizeof *room;
    for (int each = 0; each < pieces; each++) stuck = room[each] ? stuck : -1;
    for (int at = 0, rank = 0; !stuck && rank < ranks; rank++) {
        all.ranks[rank] = (Rank){.at = at, .open = NONE, .sends = {NONE}, .receives = {NONE}};
        for (; at < count && events[at].rank == rank; at++)
            all.progress[at] = (Progress){NAN, NAN, 0, 0, NONE, NONE, NONE, at, before(&all, at), at};
        all.ranks[rank].end = at;
        put(&all.queue, 0, rank);
    }
    while (all.queue.count) {
        play(&all);
        int64_t first = release(&all);
        stuck = stuck ? stuck : first;
    }
    if (stuck >= 0) mark_critical_path(&all);
    for (int rank = 0; stuck >= 0 && rank < ranks; rank++) clocks[rank] = all.ranks[rank].clock;
    for (int each = 0; each < pieces; each++) free(room[each]);
    return stuck;
}
