C     A loop that data ends, and a line that only OpenMP compiles.
      PROGRAM HYBRID
C$    USE OMP_LIB
      INCLUDE 'mpif.h'
      INTEGER THREADS, SUMS(64)
      REAL A(100)
      CALL MPI_INIT(IERR)
      THREADS = 1
C$    THREADS = OMP_GET_MAX_THREADS()
      A = 1
      DO WHILE (MAXVAL(A) .GT. 0.1)
C$OMP PARALLEL DO
        DO I = 1, 100
          A(I) = A(I) / 2
        END DO
        CALL MPI_BCAST(SUMS, THREADS, MPI_INTEGER, 0,
     &    MPI_COMM_WORLD, IERR)
      END DO
      CALL MPI_FINALIZE(IERR)
      END
