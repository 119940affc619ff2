/* Plays the ranks' events against each other, always going on with the rank whose clock is least.
   So a rank waits for its partners, and a pipeline pays for filling. replay.py sets the costs. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum { WORK, SEND, RECEIVE, PROBE, WAIT, COLLECTIVE, MARK, JUMP };
enum { ANY = -1, NONE = -1 };

typedef struct {
    int64_t request, request_bytes; /* an address, or 0 if the call blocks */
    int32_t kind, node, rank, tag, context;
    int32_t peer;  /* for a collective, its instance; for a mark or a jump, its loop's depth */
    int32_t ranks; /* of a collective; negative on its root */
    float seconds; /* of work, of a collective, or of a message one way; a jump's factor */
    float late, early, gap, shared, latency; /* `early` is negative if the send has to wait */
    float weight;   /* how many events of the whole run it stands for */
    int32_t sender; /* a result: the event that sent to this one */
} Event;

typedef struct { int32_t first, last; } List;
typedef struct { double posted, done; int32_t next, next_open; } Progress;
typedef struct { int32_t arrived, first, root; double latest; } Meeting;

enum { DEEPEST = 32 };
typedef struct {
    int32_t at, end, is_blocked, open;
    double clock, sending, receiving, marks[DEEPEST];
    List sends, receives; /* to this rank, and not yet matched */
} Rank;

typedef struct {
    Event *events;
    Progress *progress;
    Meeting *meetings;
    Rank *ranks;
    int32_t *heap, ready;
    double fabric;
} Replay;

static int is_earlier(Replay *replay, int a, int b) {
    double left = replay->ranks[a].clock, right = replay->ranks[b].clock;
    return left < right || (left == right && a < b);
}

static void push(Replay *replay, int rank) {
    int at = replay->ready++;
    for (; at && is_earlier(replay, rank, replay->heap[(at - 1) / 2]); at = (at - 1) / 2)
        replay->heap[at] = replay->heap[(at - 1) / 2];
    replay->heap[at] = rank;
}

static int pop(Replay *replay) {
    int32_t *heap = replay->heap, least = heap[0], moved = heap[--replay->ready], at = 0;
    for (int child; (child = 2 * at + 1) < replay->ready; at = child) {
        child += child + 1 < replay->ready && is_earlier(replay, heap[child + 1], heap[child]);
        if (!is_earlier(replay, heap[child], moved)) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return least;
}

static void finish(Replay *replay, int event, double time) {
    int rank = replay->events[event].rank;
    replay->progress[event].done = time;
    if (replay->ranks[rank].is_blocked) {
        replay->ranks[rank].is_blocked = 0;
        push(replay, rank);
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
    for (int at = list->first, before = NONE; at != NONE; before = at, at = replay->progress[at].next) {
        const Event *other = &replay->events[at];
        if (!(event->kind == SEND ? fits(event, other) : fits(other, event))) continue;
        if (event->kind == PROBE) return at;
        *(before == NONE ? &list->first : &replay->progress[before].next) = replay->progress[at].next;
        if (list->last == at) list->last = before;
        return at;
    }
    return NONE;
}

/* A message waits for its sender's link, its receiver's link, and its share of what lies between. */
static void transfer(Replay *replay, int send, int receive) {
    const Event *message = &replay->events[send];
    Rank *from = &replay->ranks[message->rank], *to = &replay->ranks[message->peer];
    double sent = replay->progress[send].posted, wanted = replay->progress[receive].posted;
    replay->events[receive].sender = send;
    if (replay->events[receive].kind == PROBE) {
        finish(replay, receive, fmax(wanted, sent + message->latency));
        return;
    }
    double start = fmax(sent, wanted + message->late - message->seconds);
    double now = fmax(sent, wanted);
    replay->fabric = fmax(replay->fabric, now) + message->shared;
    from->sending = fmax(from->sending, now) + message->gap;
    to->receiving = fmax(to->receiving, now) + message->gap;
    double queued = fmax(replay->fabric, fmax(from->sending, to->receiving)) - now;
    double done = start + fmax(message->seconds, queued + message->latency);
    finish(replay, receive, done);
    if (message->early < 0) finish(replay, send, done);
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
    Meeting *meeting = &replay->meetings[event->peer];
    replay->progress[at].next = meeting->arrived ? meeting->first : NONE;
    if (event->ranks < 0 || !meeting->arrived) meeting->root = event->ranks < 0 ? at : NONE;
    meeting->first = at;
    meeting->latest = fmax(meeting->latest, rank->clock);
    if (++meeting->arrived < abs(event->ranks)) return;
    for (; at != NONE; at = replay->progress[at].next) {
        replay->events[at].sender = meeting->root;
        finish(replay, at, meeting->latest + event->seconds);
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
            rank->clock = fmax(rank->clock, open->done);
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
    rank->clock = fmax(rank->clock, progress->done);
    return 1;
}

/* `events` are in order of rank. A rank is let go of a call that nothing answers. Returns the
   number, from 1, of the first such event; 0 if there is none; or -1 if memory ran out. */
int64_t replay(Event *events, int64_t count, int64_t ranks, int64_t meetings, double *clocks) {
    Replay all = {
        events, calloc(count + 1, sizeof(Progress)), calloc(meetings + 1, sizeof(Meeting)),
        calloc(ranks, sizeof(Rank)), calloc(ranks, sizeof(int32_t)), 0, 0,
    };
    int64_t stuck = all.progress && all.meetings && all.ranks && all.heap ? 0 : -1;
    for (int at = 0, rank = 0; !stuck && rank < ranks; rank++) {
        all.ranks[rank] = (Rank){.at = at, .open = NONE, .sends = {NONE}, .receives = {NONE}};
        for (; at < count && events[at].rank == rank; at++)
            all.progress[at] = (Progress){NAN, NAN, NONE, NONE};
        all.ranks[rank].end = at;
        push(&all, rank);
    }
    while (all.ready) {
        int number = pop(&all);
        Rank *rank = &all.ranks[number];
        clocks[number] = rank->clock;
        if (rank->at < rank->end) {
            rank->is_blocked = !step(&all, rank);
            rank->at += !rank->is_blocked;
            if (!rank->is_blocked) push(&all, number);
        }
        for (int each = all.ready ? ranks : 0; each < ranks; each++) {
            if (!all.ranks[each].is_blocked) continue;
            stuck = stuck ? stuck : all.ranks[each].at + 1;
            all.ranks[each].is_blocked = 0, all.ranks[each].open = NONE, all.ranks[each].at++;
            push(&all, each);
        }
    }
    free(all.progress), free(all.meetings), free(all.ranks), free(all.heap);
    return stuck;
}
