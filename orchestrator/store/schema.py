"""The tables. A change here needs a migration, and a test checks that the two agree."""

import functools
import math
import struct

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from orchestrator.model.result import Measurement, Parameter, text_of

REVISION = "0006"
"""The newest migration. Named here so that opening a current store need not import Alembic."""

MAX_INDEXED_LENGTH = 400
"""Characters. Postgres takes no index entry of over 2,700 bytes."""

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "uq": "%(table_name)s_%(column_0_name)s_unique",
        "fk": "%(table_name)s_%(column_0_name)s_reference",
        "ix": "%(table_name)s_%(column_0_name)s_index",
    }
)

runs = Table(
    "runs",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("created", DateTime(timezone=True), nullable=False),
    Column("finished", DateTime(timezone=True)),
    Column("definition", LargeBinary, nullable=False),
    Column("summary", LargeBinary),
    Column("outcomes", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("stage_done", BigInteger, nullable=False),
    Column("stage_total", BigInteger),
    Column("flow_run", Text),
    Column("lease", Text),
    Column("lease_holder", Text),
    Column("lease_expires", Double),
    Column("batches", BigInteger, nullable=False),
    Column("reviewed", Boolean, nullable=False, server_default=false()),
    Column("purged", Boolean, nullable=False, server_default=false()),
    Column("site", LargeBinary),
    Column("git_commit", Text),
    Column("dirty", Boolean, nullable=False, server_default=false()),
    Column("flow_page", Text),
    Column("parent", Text, ForeignKey("runs.id")),
    Column("given_up", Boolean, nullable=False, server_default=false()),
    Column("node_hours", Double),
    Column("idle_share", Double),
    Column("thinned", Boolean, nullable=False, server_default=false()),
    Column("parent_result", BigInteger),
    Column("started_by", Text, nullable=False, server_default=""),
)

IN_TIME = (runs.c.created, runs.c.number)
"""The order of runs. Those that were imported have higher numbers than later ones."""

machines = Table(
    "machines",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("node_type", Text, nullable=False),
    Column("facts", LargeBinary, nullable=False),
)

# The large tables have no foreign keys, which Postgres would check row by row. The one
# writer keeps their references whole, and `sweepyard verify` checks them.
trials = Table(
    "trials",
    metadata,
    Column("run", Integer, primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    Column("stage", Text, nullable=False),
    Column("function", Text, nullable=False),
    Column("description", LargeBinary, nullable=False),
    Column("needs", LargeBinary, nullable=False),
    Column("repeat", Integer, nullable=False),
    Column("answer", LargeBinary),
    Column("fault", Text, nullable=False),
    Column("executions", LargeBinary, nullable=False),
    Column("artifacts", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("machine", Text),
)

results = Table(
    "results",
    metadata,
    Column("run", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("parameters", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("findings", Text, nullable=False),
    Column("artifacts", Text, nullable=False),
    Column("trials", LargeBinary, nullable=False),
    Column("definition", Text, nullable=False),
    Column("node_type", Text, nullable=False),
    Column("series", Text, nullable=False),
    Column("numbers", Text, nullable=False),
    Column("verdicts", Text, nullable=False, server_default="{}"),
    Index("results_series_index", "series", "run"),
    Index("results_outcome_index", "run", "outcome", "number"),
)

# Each result's parameters again, to filter and sort by. `results.parameters` decides.
parameter_index = Table(
    "parameter_index",
    metadata,
    Column("run", Integer, primary_key=True),
    Column("result", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("number", Double, nullable=False),
    Column("text", Text, nullable=False),
    Index("parameter_value_index", "run", "name", "number", "text", "result"),
    sqlite_with_rowid=False,
)

measurements = Table(
    "measurements",
    metadata,
    Column("run", Integer, primary_key=True),
    Column("result", BigInteger, primary_key=True),
    Column("metric", Text, primary_key=True),
    # For SQL to sort and plot. SQLite turns NaN into NULL and -0.0 into 0.0, so `bits` decides.
    Column("value", Double),
    Column("has_interval", Integer, nullable=False),
    Column("bits", LargeBinary, nullable=False),
    Column("low", Double),
    Column("high", Double),
    Index("measurements_value_index", "run", "metric", "value", "result"),
)

events = Table(
    "events",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("campaign", Text, nullable=False, index=True),
    Column("series", Text, nullable=False),
    Column("metric", Text, nullable=False),
    Column("parameters", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("before", Double),
    Column("after", Double),
    Column("message", Text, nullable=False),
    Column("last_good", Text, ForeignKey("runs.id"), nullable=False),
    Column("first_bad", Text, ForeignKey("runs.id"), nullable=False),
    Column("found_in", Text, ForeignKey("runs.id"), nullable=False),
    Column("acknowledged_at", DateTime(timezone=True)),
    Column("acknowledged_by", Text),
    Column("reason", Text),
    Column("culprit", Text),
    Column("culprit_subject", Text),
    Column("culprit_skipped", Text),
    Column("cause", Text, nullable=False, server_default=""),
    Column("evidence", Text, nullable=False, server_default="exact"),
    Column("functions", Text, nullable=False, server_default="[]"),
    Column("resolution", Text, nullable=False, server_default=""),
    Column("assignee", Text, nullable=False, server_default=""),
    Column("ticket", Text, nullable=False, server_default=""),
    UniqueConstraint("series", "metric", "first_bad"),
)

event_notes = Table(
    "event_notes",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("event", Integer, ForeignKey("events.number"), nullable=False, index=True),
    Column("created", DateTime(timezone=True), nullable=False),
    Column("author", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("text", Text, nullable=False),
)

acceptances = Table(
    "acceptances",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("run", Text, ForeignKey("runs.id"), nullable=False),
    Column("reason", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("created", DateTime(timezone=True), nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    Column("campaign", Text, primary_key=True),
    Column("file", Text, nullable=False),
    Column("cron", Text, nullable=False),
    Column("zone", Text, nullable=False),
    Column("site", Text, nullable=False),
    Column("created", DateTime(timezone=True), nullable=False),
)

nights = Table(
    "nights",
    metadata,
    Column("campaign", Text, primary_key=True),
    Column("due", DateTime(timezone=True), primary_key=True),
    Column("run", Text, ForeignKey("runs.id")),
    Column("problem", Text, nullable=False),
    Column("starter", Text, nullable=False),
    Column("claimed", DateTime(timezone=True), nullable=False),
    Column("told", Boolean, nullable=False),
)

allocations = Table(
    "allocations",
    metadata,
    Column("run", Text, ForeignKey("runs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("job", Text, nullable=False),
    Column("limit_seconds", Double, nullable=False),
    Column("started", Double),
    Column("ended", Double),
    Column("trials_before", BigInteger),
    Column("follows", Text, nullable=False),
    Column("asked", Double, nullable=False),
    Column("site", LargeBinary),
    Column("seen", Double),
    Column("cores", Integer),
)


def storable(text: str) -> str:
    """Escape NULs, which programs print and Postgres's text cannot hold."""
    return text.replace("\0", "\ufffd")


def index_key(value: Parameter) -> tuple[float, str]:
    """Return a key by which numbers sort by size, and before any other text."""
    text = storable(text_of(value)[:MAX_INDEXED_LENGTH])
    try:
        number = float(text)
    except ValueError:
        return math.inf, text
    return number if math.isfinite(number) else math.inf, text


def to_bits(measurement: Measurement) -> bytes:
    """Pack little-endian doubles: the value, any interval's ends, then the samples."""
    numbers = (measurement.value, *(measurement.interval or ()), *measurement.samples)
    return struct.pack(f"<{len(numbers)}d", *numbers)


@functools.cache
def _doubles(size: int) -> struct.Struct:
    return struct.Struct(f"<{size // 8}d")


def from_bits(bits: bytes, has_interval: bool) -> Measurement:
    numbers = _doubles(len(bits)).unpack(bits)
    if has_interval:
        return Measurement(numbers[0], (numbers[1], numbers[2]), numbers[3:])
    return Measurement(numbers[0], None, numbers[1:])
