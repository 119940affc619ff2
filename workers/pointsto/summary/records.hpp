// Says which member of which struct each access names, and which types each pointer is used with.
// From that `front/typed_flow.py` infers the casts, which opaque pointers do not show.
//
// A record is a struct type, known by its name and layout, or a variable that is no struct.
#pragma once

#include "addresses.hpp"

// An index stands for every element of its array. With no record, the memory is untyped.
struct Member {
    Variable record = NOTHING;
    int offset = 0;
};

// Where a load or a store goes.
struct Location {
    Variable pointer;
    Member member = {};
};

class Records {
  public:
    Records(Summary &summary, Types &types) : summary(summary), types(types) {}

    // `pointer` is the address of an object of this type.
    void note_object(Variable pointer, const Type &type) { join(pointer, record_of(type)); }

    // Follows an address that is loaded from or stored to. `pointer` is its base's variable.
    // `move` is told whether the type of what lies there is known, and gives the address's.
    template <typename Move>
    Location accessed(const Address &address, Variable pointer, const Type &type, Move move) {
        Path path = followed(address.whole, address.base, pointer);
        Variable moved = move(path.type != nullptr);
        // A constant address leaves out the first members, and any other only those of a union.
        if (path.is_constant) descend(path, [](const Type &) { return false; });
        bool is_as_declared = path.type && path.type->kind == type.kind;
        if (!is_as_declared || type.is_aggregate() || type.size > types.word) lose_type(path);
        return {moved, path.member};
    }

    // Follows an address that is passed on, in the same way.
    template <typename Move>
    Variable passed_on(const Address &address, Variable pointer, Move move) {
        Path path = followed(address.whole, address.base, pointer);
        if (path.is_constant) descend(path, [&](const Type &type) { return record_of(type); });
        Variable record = path.type ? record_of(*path.type) : NOTHING;
        if (!record) expose(path.member);
        Variable result = move(path.type != nullptr);
        join(result, record ? record : EXPOSED);
        return result;
    }

    // The part of an initialiser that lies at `offset` in the object.
    Member initialised(Variable pointer, const Type &type, long offset, Variable value) {
        Path path{&type, {pointer}, true, offset};
        bool is_named = true;
        descend(path, [&](const Type &each) {
            if (each.kind == TypeKind::STRUCT) is_named = !each.name.empty();
            return false;
        });
        // Clang gives a struct no name where its initialiser picks a later member of a union.
        if (!is_named) summary.strays.push_back(value);
        return path.member;
    }

  private:
    struct Path {
        const Type *type = nullptr;  // of what the address points to, if that is known
        Member member;
        bool is_constant = false;
        long offset = 0;  // of a constant address within that type
        bool is_lone_member = false;  // so that a step from it leads to other members
    };
    struct Layout {
        unsigned hash = 0, pointers = 0;
        Variable record = NOTHING;
    };
    Summary &summary;
    Types &types;
    Map<const Type *, Layout> layouts;
    Map<long, bool> joined, exposed;

    static const Type &element_of(const Type &type) {
        return type.kind == TypeKind::ARRAY ? element_of(*type.members[0]) : type;
    }

    Variable record_of(const Type &type) {
        const Type &element = element_of(type);
        return element.kind == TypeKind::STRUCT ? layout_of(element).record : NOTHING;
    }

    // Two structs with one hash only count as one, which loses no call.
    Layout layout_of(const Type &type) {
        if (Layout *known = layouts.find(&type)) return *known;
        Layout layout{unsigned(type.size * 16 + int(type.kind)), type.kind == TypeKind::POINTER};
        // Each module numbers its namesakes in its own way, as in `struct.anon.3`.
        layout.hash += std::hash<std::string_view>()(
            type.name.substr(0, type.name.find('.', type.name.find('.') + 1)));
        for (size_t at = 0; at < type.members.size(); at++) {
            Layout part = layout_of(*type.members[at]);
            layout.hash = (layout.hash << 7 | layout.hash >> 25) * 0x9e3779b1 + part.hash;
            long words = type.offset_of(at) / types.word;
            if (words < 32) layout.pointers |= part.pointers << words;
        }
        if (type.kind == TypeKind::STRUCT) {
            layout.record = summary.variable();
            summary.records.push_back({layout.record, layout.hash, layout.pointers});
            for (size_t at = 0; at < type.members.size(); at++)
                if (Variable inner = record_of(*type.members[at]))
                    summary.nestings.push_back({layout.record, int(type.offsets[at]), inner});
        }
        return layouts[&type] = layout;
    }

    void join(Variable first, Variable second) {
        if (first && second && !std::exchange(joined[long(first) << 32 | second], true))
            summary.joins.push_back({first, second});
    }

    void expose(Member member) {
        long key = long(member.record) << 32 | unsigned(member.offset);
        if (member.record && !std::exchange(exposed[key], true))
            summary.exposures.push_back({member.record, member.offset});
    }

    // What lies there is about to be used as something else.
    void lose_type(Path &path) {
        if (Variable record = path.type ? record_of(*path.type) : NOTHING) join(record, EXPOSED);
        else expose(path.member);
        path = {};
    }

    // As where a union's other member is used.
    void reinterpret(Path &path, const Type &type) {
        join(record_of(*path.type), record_of(type));
        path = {&type};
    }

    // Goes into the members that hold the offset, as far as a scalar or the start of one wanted.
    template <typename Test> void descend(Path &path, Test is_wanted) {
        while (path.type->is_aggregate()) {
            const Type &type = *path.type;
            long period = element_of(type).size;
            path.offset = period ? (path.offset % period + period) % period : 0;
            if ((is_wanted(type) && path.offset == 0) || period == 0) break;
            auto next = std::upper_bound(type.offsets.begin(), type.offsets.end(), path.offset);
            if (type.kind == TypeKind::STRUCT) path.offset -= next[-1];
            enter(path, next - type.offsets.begin() - 1);
        }
        path.is_constant = false, path.offset = 0;
    }

    void enter(Path &path, long index) {
        if (path.type->kind == TypeKind::STRUCT)
            path.member = {record_of(*path.type), int(path.type->offsets[index])};
        path.is_lone_member = path.type->kind == TypeKind::STRUCT;
        path.type = &path.type->member(index);
    }

    Path followed(Value address, Value base, Variable pointer) {
        if (address == base && base.is(ValueKind::VARIABLE))
            return {&types[base.value_type()], {pointer}, true};
        if (address == base && base.is(Opcode::ALLOCA))
            return {&types[LLVMGetAllocatedType(base.handle)], {pointer}};
        if (address == base || address.is_null()) return {};
        Path path = followed(address.operand(0), base, pointer);
        if (address.is(Opcode::BITCAST) || address.operand_count() < 2) return path;

        const Type *indexed = &types[LLVMGetGEPSourceElementType(address.handle)];
        if (path.is_constant && !address.is_instruction()) {
            path.offset += index_at(address, 1) * (unsigned long)indexed->size;
            for (int at = 2; at < address.operand_count(); at++) {
                path.offset += indexed->offset_of(index_at(address, at));
                indexed = &indexed->member(index_at(address, at));
            }
            return path;
        }
        if (path.type) {
            Path inner = path;
            descend(inner, [&](const Type &type) { return &type == indexed; });
            bool is_cast = inner.member.record != path.member.record;
            bool leaves_member = address.operand(1).integer() != 0 && !record_of(*indexed) &&
                                 (is_cast || inner.is_lone_member);
            if (inner.type == indexed && !leaves_member) path = inner;
            else if (record_of(*path.type) && record_of(*indexed)) reinterpret(path, *indexed);
            else lose_type(inner), lose_type(path);
        }
        if (!path.type) {
            Variable record = record_of(*indexed);
            bool is_first = address.operand(0).uncast() == base.uncast();
            join(is_first ? pointer : EXPOSED, record ? record : EXPOSED);
            if (!record) return path;
            path.type = indexed;
        }
        for (int at = 2, count = address.operand_count(); at < count; at++)
            enter(path, index_at(address, at));
        return path;
    }

    static long index_at(Value address, int position) {
        return first_lane(address.operand(position)).integer().value_or(0);
    }
};
