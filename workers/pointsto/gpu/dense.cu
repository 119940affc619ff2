// Kernels over rows of `width` words. A warp reads a strip of 32 words in one transaction.
//
// A row's outline has bit i set if a strip whose number is i modulo 64 may hold anything.

#include "warp.hpp"

EVERYWHERE Word outline_bit(Index word) { return 1ull << word / LANES % 64; }

// Joins the sets of rows to others, moved by a step: a warp for each edge.
// It passes over a source whose stamp is before `since`, and stamps a target that grows with `now`.
KERNEL unite(Index count, const int *targets, const int *sources, const int *step_of, Word *into,
             const Word *from, Index width, const Step *steps, const int *periods,
             const int *source_stamps, Index since, int *target_stamps, Index now) {
    EACH_WARP(edge, count) {
        if (source_stamps[sources[edge]] < since) continue;
        const Word *source = from + sources[edge] * width;
        Word *target = into + targets[edge] * width;
        int step = step_of[edge];
        bool has_grown = false;
        for (Index at = lane(); at < width; at += LANES) {
            Word word = step ? moved(source[at], periods[at], steps[step]) : source[at];
            has_grown |= word && add_bits(target + at, word);
        }
        if (has_grown) target_stamps[targets[edge]] = now;
    }
}

KERNEL seed(Index count, const int *targets, const int *columns, Word *rows, Index width) {
    EACH_WARP(batch, (count + LANES - 1) / LANES) {
        Index at = batch * LANES + lane();
        if (at < count)
            add_bits(rows + targets[at] * width + columns[at] / 64, 1ull << columns[at] % 64);
    }
}

KERNEL summarise(Index count, const int *chosen, const Word *rows, Index width, Word *hashes,
                 Word *outlines) {
    EACH_WARP(item, count) {
        int row = chosen[item];
        Word hash = 0, outline = 0;
        for (Index strip = 0; strip < width; strip += LANES) {
            Index at = strip + lane();
            Word word = at < width ? rows[row * width + at] : 0;
            hash += scrambled(word, at);
            if (lanes_where(word != 0)) outline |= outline_bit(strip);
        }
        hash = sum_of_lanes(hash);
        if (lane() == 0) hashes[row] = hash, outlines[row] = outline;
    }
}

// Makes a row its own leader unless it really equals the one whose hash it shares.
KERNEL confirm(Index count, const int *chosen, int *leaders, const Word *rows, Index width) {
    EACH_WARP(item, count) {
        int row = chosen[item], leader = leaders[row];
        bool differs = false;
        for (Index at = lane(); at < width && leader != row; at += LANES)
            differs |= rows[row * width + at] != rows[leader * width + at];
        if (lanes_where(differs) && lane() == 0) leaders[row] = row;
    }
}

// Calls `visit(group, cell)` for each cell that a group's pointer reaches. A warp takes a strip, so
// the largest set is as many small tasks; its lanes take neighbouring cells.
template <typename Visit>
EVERYWHERE void for_cells(Index groups, const int *pointers, const int *channel_of,
                          const Word *rows, Index width, const int *channels, Visit visit) {
    Index strips = (width + LANES - 1) / LANES;
    EACH_WARP(task, groups * strips) {
        Index group = task / strips, first = task % strips * LANES, at = first + lane();
        int start = channels[channel_of[group]], end = channels[channel_of[group] + 1];
        Word mine = start + at * 64 < end ? rows[pointers[group] * width + at] : 0;
        for (unsigned filled = lanes_where(mine != 0); filled;) {
            int owner = take_lowest(filled);
            Word word = from_lane(mine, owner);
            for (int bit = lane(); bit < 64; bit += LANES)
                if (word >> bit & 1) visit(group, start + (first + owner) * 64 + bit);
        }
    }
}

// marks[group] gets the classes of the cells that it reads. A group whose pointer is as it was
// needs only those that have changed.
KERNEL mark_reads(Index groups, const int *pointers, const int *channel_of, const Word *rows,
                  Index width, const int *channels, const int *class_of_cell,
                  const int *is_cell_new, const int *is_group_new, Word *marks, Index marks_width) {
    for_cells(groups, pointers, channel_of, rows, width, channels, [&](Index group, Index cell) {
        int mark = class_of_cell[cell];
        if (mark >= 0 && (is_group_new[group] || is_cell_new[cell]))
            add_bits(marks + group * marks_width + mark / 64, 1ull << mark % 64);
    });
}

// marks[target] gets the classes of the values that are written to it.
KERNEL mark_writes(Index groups, const int *pointers, const int *channel_of, const Word *rows,
                   Index width, const int *channels, const int *target_of_cell,
                   const int *class_of_group, Word *marks, Index marks_width) {
    for_cells(groups, pointers, channel_of, rows, width, channels, [&](Index group, Index cell) {
        int target = target_of_cell[cell], mark = class_of_group[group];
        if (target >= 0) add_bits(marks + target * marks_width + mark / 64, 1ull << mark % 64);
    });
}

// A Boolean matrix product: each row of it is the union of the factors that a row of marks names.
// A warp keeps one strip of it in registers, and its lanes look at 32 factors' outlines at once.
KERNEL multiply(Index count, const int *chosen, const Word *marks, Index marks_width,
                const int *factors, const Word *rows, const Word *outlines, Index width,
                Word *product) {
    Index strips = (width + LANES - 1) / LANES;
    EACH_WARP(task, count * strips) {
        // Neighbouring warps read the same strip of the same factors, and so share the cache.
        Index item = task % count, at = task / count * LANES + lane();
        const unsigned *named = (const unsigned *)(marks + chosen[item] * marks_width);
        Word sum = 0;
        for (Index first = 0; first < 2 * marks_width; first += LANES) {
            unsigned mine = first + lane() < 2 * marks_width ? named[first + lane()] : 0;
            for (unsigned filled = lanes_where(mine != 0); filled;) {
                int owner = take_lowest(filled);
                bool is_named = from_lane(mine, owner) >> lane() & 1;
                int factor = is_named ? factors[(first + owner) * LANES + lane()] : 0;
                for (unsigned some = lanes_where(is_named && outlines[factor] & outline_bit(at));
                     some;) {
                    Index row = from_lane(factor, take_lowest(some));
                    if (at < width) sum |= rows[row * width + at];
                }
            }
        }
        if (at < width) product[item * width + at] = sum;
    }
}
