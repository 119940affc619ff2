/* Linked into the program's IR and never run. It tells the analysis what the program's own mpi.h
   makes of each name: handles are pointers in Open MPI, and integers in MPICH. */
#include <mpi.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void sweepyard_note(const char *name, long value, long size, int is_real);

#define NAME(name) sweepyard_note(#name, (long)(name), 0, 0)
#define WHOLE(name, size) sweepyard_note(#name, (long)(name), size, 0)
#define REAL(name, size) sweepyard_note(#name, (long)(name), size, 1)
#define FIELD(name) sweepyard_note(#name, offsetof(MPI_Status, name), 0, 0)

void sweepyard_constants(void) {
    NAME(MPI_COMM_WORLD), NAME(MPI_COMM_SELF), NAME(MPI_COMM_NULL), NAME(MPI_REQUEST_NULL);
    NAME(MPI_PROC_NULL), NAME(MPI_ANY_SOURCE), NAME(MPI_ANY_TAG), NAME(MPI_UNDEFINED);
    NAME(MPI_IN_PLACE), NAME(MPI_STATUS_IGNORE), NAME(MPI_STATUSES_IGNORE);
    NAME(MPI_SUM), NAME(MPI_MAX), NAME(MPI_MIN);
    NAME(MPI_LAND), NAME(MPI_LOR);
    FIELD(MPI_SOURCE), FIELD(MPI_TAG), FIELD(MPI_ERROR);
    sweepyard_note("status_size", sizeof(MPI_Status), 0, 0);
    sweepyard_note("handle_size", sizeof(MPI_Comm), 0, 0);
#if defined(SMPI_H)
    sweepyard_note("SimGrid", 1, 0, 0);
#elif defined(MPICH_VERSION)
    sweepyard_note("MPICH", 1, 0, 0);
#endif

    WHOLE(MPI_BYTE, 1), WHOLE(MPI_PACKED, 1), WHOLE(MPI_C_BOOL, 1), WHOLE(MPI_CXX_BOOL, 1);
    WHOLE(MPI_CHAR, 1), WHOLE(MPI_SIGNED_CHAR, 1), WHOLE(MPI_UNSIGNED_CHAR, 1);
    WHOLE(MPI_SHORT, sizeof(short)), WHOLE(MPI_UNSIGNED_SHORT, sizeof(short));
    WHOLE(MPI_INT, sizeof(int)), WHOLE(MPI_UNSIGNED, sizeof(int)), WHOLE(MPI_INTEGER, 4);
    WHOLE(MPI_LONG, sizeof(long)), WHOLE(MPI_UNSIGNED_LONG, sizeof(long));
    WHOLE(MPI_LONG_LONG, 8), WHOLE(MPI_LONG_LONG_INT, 8), WHOLE(MPI_UNSIGNED_LONG_LONG, 8);
    WHOLE(MPI_INT8_T, 1), WHOLE(MPI_INT16_T, 2), WHOLE(MPI_INT32_T, 4), WHOLE(MPI_INT64_T, 8);
    WHOLE(MPI_UINT8_T, 1), WHOLE(MPI_UINT16_T, 2), WHOLE(MPI_UINT32_T, 4), WHOLE(MPI_UINT64_T, 8);
    WHOLE(MPI_AINT, sizeof(MPI_Aint)), WHOLE(MPI_OFFSET, sizeof(MPI_Offset));
    WHOLE(MPI_WCHAR, sizeof(wchar_t));
    REAL(MPI_FLOAT, 4), REAL(MPI_DOUBLE, 8), REAL(MPI_LONG_DOUBLE, sizeof(long double));
    REAL(MPI_REAL, 4), REAL(MPI_DOUBLE_PRECISION, 8), REAL(MPI_REAL8, 8);

    /* A pair is read as bytes, which a negative size asks for. */
    WHOLE(MPI_C_FLOAT_COMPLEX, -8), WHOLE(MPI_C_COMPLEX, -8), WHOLE(MPI_COMPLEX, -8);
    WHOLE(MPI_C_DOUBLE_COMPLEX, -16), WHOLE(MPI_DOUBLE_COMPLEX, -16);
    WHOLE(MPI_CXX_FLOAT_COMPLEX, -8), WHOLE(MPI_CXX_DOUBLE_COMPLEX, -16);
    WHOLE(MPI_2INT, -8), WHOLE(MPI_FLOAT_INT, -8), WHOLE(MPI_SHORT_INT, -6);
    WHOLE(MPI_DOUBLE_INT, -12), WHOLE(MPI_LONG_INT, -12);
}

#ifdef __cplusplus
}
#endif
