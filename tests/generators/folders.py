"""Input folders and scripts, whose trial has to do what `sh` does in a copy made by `cp -a`."""

import json
import os
import random
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

NAMES = ["a", "deck.in", "two words", "it's", "-n", "café", "[1]", "*", "$x", ".hidden", "a\nb"]
SIZES = [0, 1, 300, 70_000, 70_000, 17 * 2**20]
MODES = [0o644, 0o644, 0o600, 0o755, 0o444, 0o640]
VALUES = ["64", "a b", "it's", "$(touch run)", "`x`", "*", 'q"', "-1e-3", "\\n"]
LOOKING = [
    "cksum < {file}",
    "stat -c '%a %s %h %F' {file}",
    "[ -e {other} ] && [ {file} -nt {other} ] && echo newer",
    "[ -L {file} ] && echo link",
    "ls -A {folder}/ | wc -l",
    "cat {folder}/* 2> /dev/null | cksum",
    "stat -c %a {folder}",
]
CHANGING = [
    "echo restart > {file}",
    "echo more >> {file}",
    "printf X 1<> {file}",
    "rm -f {file}",
    "mv -f {file} {folder}/moved",
    "cp -p {file} out/copied",
    "ln -f {file} out/linked",
    "chmod 700 {file}",
    "truncate -s 3 {file}",
    "sed -i s/a/b/ {file}",
    "rm -rf {folder}/",
    "tar cf - {folder} | tar xf - -C out",
    "cat {file} > out/kept; ln -sf kept out/latest",
]
FORMS = [
    "printf '%s\\n' @",
    "f() { printf '%s\\n' @; }; f 7",
    "# don't mind this\nprintf '%s\\n' \"<$v>\"",
    "cat <<E\nv = $v\nE",
    "for x in @ b; do printf '%s\\n' \"$x\"; done",
    "printf '%s\\n' \"$(printf %s @)\" | cat",
    "case @ in 64) echo number;; *) echo other;; esac",
]
"""`@` and `$v` are the value: a placeholder for the trial, and a variable by hand."""


def _make_folder(chance, top):
    """Returns the names of its files and of its folders, links to them included."""
    folders, files = ["data"], []
    (top / "data").mkdir(parents=True)
    (top / "beside").write_text("outside the inputs\n")
    for _ in range(chance.randint(2, 10)):
        name = f"{chance.choice(folders)}/{chance.choice(NAMES)}"
        path, sort = top / name, chance.choice("fffffdllh" if files else "f")
        if os.path.lexists(path):
            continue
        if sort == "f":
            path.write_bytes(chance.randbytes(99).ljust(size := chance.choice(SIZES), b"a")[:size])
            path.chmod(chance.choice(MODES))
            os.utime(path, (0, chance.randint(10**9, 17 * 10**8)))
        elif sort == "d":
            path.mkdir(mode=chance.choice([0o755, 0o700]))
        elif sort == "h":
            path.hardlink_to((top / chance.choice(files)).resolve())
        else:
            target = chance.choice([*files, *folders, "beside"])
            path.symlink_to(os.path.relpath((top / target).resolve(), path.parent.resolve()))
        (folders if path.is_dir() else files).append(name)
    if chance.random() < 0.3:
        (top / "data/dangling").symlink_to("nowhere")
    return files, folders


def _script(chance, files, folders):
    lines = ["mkdir -p out"]
    for _ in range(chance.randint(3, 10)):
        places = {"file": files, "other": files, "folder": folders}
        words = {key: shlex.quote(chance.choice(names)) for key, names in places.items()}
        group = chance.choice([LOOKING, LOOKING, CHANGING, FORMS])
        lines.append(
            chance.choice(group) if group is FORMS else chance.choice(group).format(**words)
        )
    return "\n".join([*lines, "true"])


def _state(top):
    """Everything about a folder that a command could change."""
    return {
        str(path): (
            (status := path.lstat()).st_mode,
            status.st_mtime_ns,
            status.st_nlink,
            path.read_bytes() if stat.S_ISREG(status.st_mode) else None,
        )
        for path in top.rglob("*")
    }


def check(seed, local):
    chance = random.Random(seed)
    files, folders = _make_folder(chance, local.folder)
    script, value = _script(chance, files, folders), chance.choice(VALUES)
    hand = Path(f"{local.folder}, by hand")
    subprocess.run(["cp", "-a", local.folder, hand], check=True)
    by_hand = f"exec 2> /dev/null\n{script}".replace("@", '"$v"')
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "v": value}
    printed = subprocess.check_output(["sh", "-c", by_hand], cwd=hand, env=environment)
    written = {
        str(path.relative_to(hand)): path.read_bytes()
        for path in (hand / "out").rglob("*")
        if path.is_file()
    }
    subprocess.run(["chmod", "-R", "u+rwX", hand], check=True)
    shutil.rmtree(hand)

    command = f"exec 2> /dev/null\n{script}".replace("@", "${v}").replace("$v", "${v}")
    keys = {"parameters": {"v": [value]}, "inputs": ["data"], "files": ["out"], "repeats": 2}
    campaign = json.dumps({"kind": "command", "command": command, **keys}, ensure_ascii=False)
    local.write({"campaign.yaml": campaign})
    before = _state(local.folder)
    local(campaign)
    after = _state(local.folder)
    for state in (before, after):
        del state[str(local.folder / "campaign.yaml")]
    assert after == before, "the original has changed"
    assert local.outcomes == ["ok"], local.findings
    assert local.logs == [printed.decode()] * 2, f"{script}\n{local.logs}\n{printed}"
    kept = {name: local.artifacts.read(each) for name, each in local.results[0].artifacts.items()}
    assert kept == written, f"{script}\n{sorted(kept)}\n{sorted(written)}"
    return "the same"
