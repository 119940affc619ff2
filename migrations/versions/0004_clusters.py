"""Jobs remember their site, runs their cost, and a node's type names its GPUs.

Results from nodes with GPUs move to the series that such a node now gives, so that those carry on.
The machines keep their old types, since the keys of an unfinished run's trials rest on them.
"""

import hashlib
import re
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_KEY_BYTES = 16
_MACHINES = "SELECT id, node_type, facts FROM machines"
_RESULTS = "SELECT number, parameters, definition, node_type, series, trials FROM results"
_MOVE_RESULT = (
    "UPDATE results SET node_type = :type, series = :new WHERE run = :run AND number = :n"
)
_MOVE_EVENTS = "UPDATE events SET series = :new WHERE series = :old AND first_bad = :id"


def upgrade() -> None:
    op.add_column("allocations", sa.Column("site", sa.LargeBinary))
    op.add_column("allocations", sa.Column("seen", sa.Double))
    op.add_column("allocations", sa.Column("cores", sa.Integer))
    op.add_column("runs", sa.Column("node_hours", sa.Double))
    op.add_column("runs", sa.Column("idle_share", sa.Double))
    op.add_column(
        "runs", sa.Column("thinned", sa.Boolean, nullable=False, server_default=sa.false())
    )
    connection = op.get_bind()
    types = {}
    for machine, old, facts in connection.execute(sa.text(_MACHINES)):
        gpus = msgspec.msgpack.decode(facts)["gpus"]
        cards = {"-".join(re.findall(r"[\w.]+", gpu.lower())) for gpu in gpus}
        types[machine] = old, "+".join([old, *sorted(cards)])
    if any(old != new for old, new in types.values()):
        for run in connection.execute(sa.text("SELECT number, id, name FROM runs")).all():
            _move_series(connection, run, types)


def _move_series(connection: sa.Connection, run: Any, types: dict[str, tuple[str, str]]) -> None:
    ours = {"run": run.number}
    trials = sa.text("SELECT key, machine FROM trials WHERE run = :run AND machine IS NOT NULL")
    type_of = {bytes(key): types[machine] for key, machine in connection.execute(trials, ours)}
    used = sorted(set(type_of.values()))
    moves = []
    for row in connection.execute(sa.text(f"{_RESULTS} WHERE run = :run"), ours).all():
        keys = [row.trials[i : i + _KEY_BYTES] for i in range(0, len(row.trials), _KEY_BYTES)]
        # The last trial is the one that decided the result.
        nodes = [*(type_of[key] for key in reversed(keys) if key in type_of), *used]
        node_type = next((new for old, new in nodes if old == row.node_type), row.node_type)
        if node_type != row.node_type:
            series = _series(run.name, row, node_type)
            change = {"type": node_type, "old": row.series, "new": series}
            moves.append({**ours, "id": run.id, "n": row.number, **change})
    for statement in (_MOVE_RESULT, _MOVE_EVENTS) if moves else ():
        connection.execute(sa.text(statement), moves)


def _series(campaign: str, row: Any, node_type: str) -> str:
    texts = sorted(
        (name, value if isinstance(value, str) else str(value).removesuffix(".0"))
        for name, value in msgspec.json.decode(row.parameters).items()
    )
    identity = msgspec.msgpack.encode((campaign, texts, row.definition, node_type))
    return hashlib.blake2b(identity, digest_size=12).hexdigest()
