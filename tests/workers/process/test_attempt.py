import dataclasses

from workers.process.attempt import SHORT_LOG
from workers.process.environment import inherited


def test_only_what_matters_is_inherited():
    user = {
        "PATH": "/bin",
        "OMP_PROC_BIND": "close",
        "EDITOR": "vi",
        "OMPI_MCA_auth_token": "x",
        "MIRROR_ROOT": "https://me:secret@127.0.0.1/",
        "LC_ALL": "de_DE",
    }
    assert inherited(user) == {"PATH": "/bin", "OMP_PROC_BIND": "close", "LC_ALL": "C.UTF-8"}


def test_a_secret_reaches_the_command_but_not_the_record(attempt):
    attempt.workplace = dataclasses.replace(attempt.workplace, secrets={"KEY": "hunter2"})
    attempt.run(["sh", "-c", "echo $KEY ${#KEY}"], timeout=10, environment={"API_TOKEN": "t0k"})
    assert attempt.last_log == "[KEY] 7\n"
    assert "hunter2" not in repr(attempt.executions)
    assert "t0k" not in repr(attempt.executions)


def test_a_long_log_is_kept_whole_as_an_artifact(attempt):
    done = attempt.run(["seq", "10000"], timeout=10)
    (execution,) = attempt.executions
    assert len(execution.log) < SHORT_LOG + 20
    assert attempt.artifacts.read(execution.whole_log) == done.stdout


def test_an_attempt_leaves_nothing_for_the_next(attempt):
    with attempt:
        attempt.run(["sh", "-c", "mkdir -p a/b; touch a/b/c; chmod 0 a/b a"], timeout=10)
    assert not attempt.folder.exists()
