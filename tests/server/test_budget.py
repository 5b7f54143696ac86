"""The rule by which bytes are shared, with no sidecar."""

import asyncio
import random

import pytest

from runvars_sidecar.service.budget import Account, Grant, WaitingAccount

TOTAL = 1_000_000


@pytest.mark.parametrize("greedy", [1, 3, 100])
def test_greedy_keys_take_their_shares_and_leave_room_for_a_quiet_one(greedy):
    account = Account(TOTAL)
    while [key for key in range(greedy) if account.try_to_add(key, 10_000)]:
        pass
    assert TOTAL - account.free == pytest.approx(TOTAL * greedy / (greedy + 1), abs=20_000)
    assert max(account.held.values()) - min(account.held.values()) <= 10_000
    assert account.try_to_add("quiet", 1000)


@pytest.mark.parametrize("seed", range(5))
def test_no_mix_of_takers_passes_the_bound(seed):
    chance, account = random.Random(seed), Account(TOTAL)
    for _ in range(20_000):
        account.try_to_add(chance.randrange(2000), chance.choice([10, 1000, 50_000]))
    assert TOTAL < sum(account.held.values()) == TOTAL - account.free <= TOTAL * 1.25 + 50_000


@pytest.mark.parametrize("seed", range(5))
def test_holders_that_grow_or_give_up_all_finish_and_give_everything_back(seed):
    chance, account, least_free = random.Random(seed), WaitingAccount(TOTAL), []

    async def hold(key):
        grant = Grant(account, key)
        try:
            for size in sorted(chance.randrange(1, 400_000) for _ in range(3)):
                await grant.grow(size)
                least_free.append(account.free)
                await asyncio.sleep(0)
        finally:
            grant.close()

    async def crowd():
        tasks = [asyncio.create_task(hold(chance.randrange(10))) for _ in range(200)]
        for task in chance.sample(tasks, 40):
            await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(crowd())
    assert len(least_free) >= 3 * 160
    assert min(least_free) > -2 * 400_000 - TOTAL // 4
    assert (account.free, account.held) == (TOTAL, {})


def test_a_key_with_one_waiter_goes_before_the_rest_of_a_key_with_many():
    account, order = WaitingAccount(TOTAL), []

    async def hold(key):
        grant = Grant(account, key)
        await grant.grow(TOTAL)
        order.append(key)
        await asyncio.sleep(0)
        grant.close()

    async def crowd():
        await asyncio.gather(*map(hold, ["greedy"] * 20 + ["quiet"]))

    asyncio.run(crowd())
    assert order.index("quiet") == 2
