from concurrent.futures import ThreadPoolExecutor

from tiered_memory.concurrency.breaker import Breaker


class Time:
    now = 0

    def __call__(self):
        return self.now


def test_probes_grow_rarer_up_to_a_limit_and_start_afresh_after_a_success():
    time = Time()
    breaker = Breaker(cool_down=1, longest=8, clock=time)

    def probes_within(seconds):
        start, probed = time.now, []
        breaker.fail("down")
        for time.now in range(start, start + seconds):
            if breaker.allow():
                probed.append(time.now - start)
                breaker.fail("down")
        return probed

    assert probes_within(32) == [1, 3, 7, 15, 23, 31]
    breaker.succeed()
    assert breaker.allow() and breaker.problem is None
    assert probes_within(4) == [1, 3]


def test_of_many_callers_one_probes_and_a_lost_probe_is_repeated():
    time = Time()
    breaker = Breaker(cool_down=1, clock=time)
    breaker.fail("down")

    with ThreadPoolExecutor(8) as pool:
        for time.now in (1, 3):
            assert sum(pool.map(lambda _: breaker.allow(), range(100))) == 1
