"""The flag search, on a model of a program whose times are known."""

import math

from orchestrator.stages.build.variants import Variant
from orchestrator.stages.tuning.budget import Budget
from orchestrator.stages.tuning.search import Search, shares_of
from orchestrator.stages.tuning.space import Space
from orchestrator.stages.tuning.track import Contender, Track
from workers.build.flags import Flags
from workers.statistics import Estimate

SETTINGS = {
    "arithmetic": ["-bold", "-mild"],
    "target": ["-native -exact", "-native"],
    "unrolling": ["-unroll"],
    "idle": ["-idle"],
}
SWITCHES = [f"-s{n}" for n in range(40)]


class Immediate:
    def side_by_side(self, work, items):
        return list(map(work, items))

    def decide(self, question, proposal, shape):
        return proposal


class Model(Track):
    def __init__(self, gains, wrong=(), fatal=(), builds=100):
        super().__init__(Immediate(), Budget(builds))
        self.gains, self.wrong, self.fatal, self.raced = gains, set(wrong), set(fatal), []

    def build_and_check(self, candidate):
        words = set(candidate.words())
        ran = not words & self.fatal
        code = frozenset(words & {*self.gains, *self.wrong})
        is_right = ran and not words & self.wrong
        return Contender(code=code, ran=ran, is_right=is_right, candidate=candidate)

    def speed(self, contender):
        return math.prod(self.gains.get(word, 1) for word in contender.code)

    def race(self, against, rivals, repeat=0):
        self.raced += [each.code for each in rivals]
        ratios = (self.speed(each) / self.speed(against) for each in rivals)
        return [Estimate(each, each / 1.005, each * 1.005) for each in ratios]

    def climbed(self, own=("-O3",)):
        search = Search(Immediate(), self, Contender(code=frozenset(), ran=True, is_right=True))
        search.climb(Space({"cc": SETTINGS}, {"cc": SWITCHES}, Variant("cc", Flags(own)), seed=0))
        return search


def test_the_winner_has_every_flag_that_pays_and_no_other():
    model = Model({"-bold": 1.2, "-unroll": 1.1, "-s7": 1.05, "-s9": 0.9})
    search = model.climbed()
    assert len(model.raced) == len(set(model.raced)) < 12
    gains = search.shrink()
    assert search.best.candidate.words() == ("-O3", "-bold", "-unroll", "-s7")
    assert [round(math.exp(each), 2) for each in gains.values()] == [1.2, 1.1, 1.05]
    assert len(model.tried) <= 100


def test_a_wrong_build_never_wins():
    search = Model({"-bold": 2, "-mild": 1.1}, wrong=["-bold"]).climbed()
    assert search.best.code == {"-mild"}


def test_a_switch_that_fails_is_tried_once():
    model = Model({"-bold": 1.2}, fatal=["-s3"])
    model.climbed()
    failed = [n for n, each in enumerate(model.tried.values()) if not each.ran]
    assert failed
    assert failed[-1] - failed[0] < 8  # one generation


def test_nothing_wins_where_nothing_pays():
    model = Model({"-bold": 0.9, "-unroll": 1.004}, builds=20)
    assert model.climbed().best.candidate is None
    assert len(model.tried) == 15


def test_the_baselines_own_flags_are_a_start_when_nothing_else_is_right():
    class NeedsFma(Model):
        def build_and_check(self, candidate):
            contender = super().build_and_check(candidate)
            contender.is_right &= {"-mfma", "-DN=3"} <= set(candidate.words())
            return contender

    search = NeedsFma({"-unroll": 1.2}).climbed(("-O3", "-mfma", "-DN=3"))
    assert search.best.code == {"-unroll"}


def test_no_share_is_made_up_when_the_budget_ends():
    search = Model({"-bold": 1.5, "-native": 1.3, "-unroll": 1.03}, builds=12).climbed()
    assert set(shares_of(search.shrink()).values()) == {None}


def test_it_ends_when_there_is_nothing_left_to_try():
    assert Model({"-bold": 1.2}, fatal=SWITCHES[::4], builds=1000).climbed().has_run_dry
