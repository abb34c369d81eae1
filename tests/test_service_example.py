"""examples/service.py, on loopback."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

SERVICE = Path(__file__).parents[1] / "examples" / "service.py"


def request(port, method, path, **body):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, json.dumps(body) if method == "POST" else None)
        response = connection.getresponse()
        return response.status, json.load(response)


@contextmanager
def running(folder):
    with subprocess.Popen([sys.executable, SERVICE, folder], stdout=subprocess.PIPE) as process:
        try:
            yield partial(request, int(process.stdout.readline().split()[-1]))
        finally:
            process.kill()  # no chance to tidy up


def test_late_rewards_survive_a_crash(tmp_path):
    def reward(choice):
        return call("POST", "/reward", ticket=choice["ticket"], reward=choice["arm"] == "green")[0]

    with running(tmp_path) as call, ThreadPoolExecutor(4) as pool:
        choices = [call("POST", "/choice")[1] for _ in range(100)]
        assert set(pool.map(reward, choices[:29:-1])) == {200}
        before = call("GET", "/summary")
    with running(tmp_path) as call:
        assert call("GET", "/summary") == before
        assert reward(choices[-1]) == 400
        assert call("POST", "/reward", ticket=1, reward=7)[0] == 400
        assert {reward(choice) for choice in choices[:30]} == {200}
        arms = [choice["arm"] for choice in choices]
        assert call("GET", "/summary")[1] == {arm: arms.count(arm) for arm in set(arms)}
        assert [call("POST", "/choice")[1]["arm"] for _ in range(50)].count("green") > 40
