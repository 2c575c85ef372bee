"""Python whose legal call chains are known: CALLS lists who may call whom.

usage: python_scenes.py SCENE SECONDS, where SECONDS is CPU time. The tests find a line by the word
in its comment.
"""
import gc
import os
import sys
import threading
import time

CALLS = {
    "<module>": {"main"},
    "main": {"plain", "recursion", "generators", "tasks", "threads", "forks", "collector",
             "fresh_code", "sleepers", "is_over"},
    "plain": {"Cache.lookup", "größe", "by_key"},
    "Cache.lookup": {"left"},
    "größe": {"right"},
    "by_key": {"by_key.<locals>.key"},
    "by_key.<locals>.key": {"spin"},
    "left": {"spin"},
    "right": {"spin"},
    "recursion": {"even"},
    "even": {"odd", "spin"},
    "odd": {"even"},
    "generators": {"outer_items"},
    "outer_items": {"inner_items"},
    "inner_items": {"spin"},
    "tasks": {"serve"},
    "serve": {"handle"},
    "handle": {"spin"},
    "threads": set(),
    "in_thread": {"left", "right"},
    "forks": {"in_child"},
    "in_child": {"left"},
    "collector": {"Cycle.__init__", "Cycle.__del__"},
    "Cycle.__init__": {"Cycle.__del__"},
    "Cycle.__del__": {"spin"},
    "fresh_code": {"call_red", "call_tan", "<module>"},
    "call_red": {"red"},
    "call_tan": {"tan"},
    "sleepers": {"nap"},
    "doze": {"nap"},
}


def spin(count):
    total = 0
    for number in range(count):
        total += number * number
    return total


def left():
    return spin(3000)  # left calls


def right():
    return spin(1000)


class Cache:
    def lookup(self):
        return left()


def größe():
    return right()


def by_key():
    def key(item):
        return spin(5) - item
    return sorted(range(200), key=key)


def plain():
    Cache().lookup()
    größe()
    by_key()


def even(depth):
    return odd(depth - 1) if depth else spin(20000)


def odd(depth):
    return even(depth - 1)


def recursion():
    even(600)


def inner_items():
    for _ in range(200):
        yield spin(10)


def outer_items():
    yield from inner_items()


def generators():
    sum(outer_items())


async def handle():
    import asyncio
    for _ in range(20):
        spin(500)
        await asyncio.sleep(0)


async def serve():
    await handle()


def tasks():
    import asyncio
    loop = asyncio.new_event_loop()
    for task in loop.create_task(serve()), loop.create_task(serve()):
        loop.run_until_complete(task)
    loop.close()


def in_thread(work):
    for _ in range(150):
        work()


def threads():
    workers = threading.Thread(target=in_thread, args=[left]), threading.Thread(target=in_thread, args=[right])
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def in_child():
    for _ in range(400):
        left()
    os._exit(0)


def forks():
    if not os.fork():
        in_child()
    os.wait()


class Cycle:
    def __init__(self):
        self.me = self

    def __del__(self):
        spin(50)


def collector():
    for _ in range(500):
        Cycle()
    gc.collect(0)


def call_red(function):
    function()


def call_tan(function):
    function()


def fresh_code():
    """Each function is freed before the next is made, which then gets the same address."""
    for name, call in ("red", call_red), ("tan", call_tan):
        space = {}
        exec(f"def {name}():\n for _ in range(20000): pass", space)
        call(space.pop(name))


def nap():
    time.sleep(600)  # naps


def doze():
    nap()


def sleepers():
    threading.Thread(target=doze, daemon=True).start()
    print("ready", flush=True)
    nap()


def is_over(seconds):
    return sum(os.times()[:4]) >= seconds


def main():
    scene, seconds = globals()[sys.argv[1]], float(sys.argv[2]) + sum(os.times()[:4])
    while not is_over(seconds):
        scene()


if __name__ == "__main__":
    main()
