"""A small web service that serves choices, takes late rewards and survives a restart.

    python service.py FOLDER [PORT]

    POST /choice                              -> {"ticket": 1, "arm": "green", "probability": 0.4}
    POST /reward {"ticket": 1, "reward": 1}
    GET  /summary

Every decision and reward is committed to SQLite before it is acknowledged, so that a crash loses
nothing. The saved agent is a checkpoint: on starting, the service replays the rewards after it.
The table of decisions is also the log that fb.evaluate needs.
"""

import json
import sqlite3
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fastbandit as fb

ARMS = ["red", "green", "blue"]
CHECKPOINT_EVERY = 50  # rewards
MAX_BODY = 1000  # bytes


class Service:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.lock = folder / "agent.fb", threading.Lock()
        self.db = sqlite3.connect(folder / "log.db", isolation_level=None, check_same_thread=False)
        self.db.execute(
            "CREATE TABLE IF NOT EXISTS decisions"
            " (ticket INTEGER PRIMARY KEY, arm, probability, reward, arrival INTEGER UNIQUE)"
        )
        self.agent = (
            fb.load(self.path) if self.path.exists() else fb.ThompsonSampling(ARMS, min_share=0.02)
        )
        query = "SELECT arm, reward FROM decisions WHERE arrival > ? ORDER BY arrival"
        for arm, reward in self.db.execute(query, [self.rewards()]):
            self.agent.update(arm, reward)

    def rewards(self):
        return int(self.agent.counts.sum())

    def choose(self):
        arm, probability = self.agent.decide()
        with self.lock:
            query = "INSERT INTO decisions (arm, probability) VALUES (?, ?)"
            ticket = self.db.execute(query, [arm, probability]).lastrowid
        return {"ticket": ticket, "arm": arm, "probability": probability}

    def reward(self, ticket, reward):
        if type(ticket) is not int or reward not in (0, 1):
            raise ValueError("need a ticket, and a reward of 0 or 1")
        with self.lock:  # the agent needs none, but it and the log must agree on the order
            rows = self.db.execute(
                "UPDATE decisions SET reward = ?, arrival = ?"
                " WHERE ticket = ? AND arrival IS NULL RETURNING arm",
                [reward, self.rewards() + 1, ticket],
            ).fetchall()
            if not rows:
                raise ValueError("that ticket is unknown, or has had its reward")
            self.agent.update(rows[0][0], reward)
            if self.rewards() % CHECKPOINT_EVERY == 0:
                fb.save(self.agent, self.path)
        return {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            size = min(max(int(self.headers.get("Content-Length", 0)), 0), MAX_BODY)
            body = json.loads(self.rfile.read(size) or "{}")
            action = {"/choice": self.server.service.choose, "/reward": self.server.service.reward}
            self.answer(200, action[self.path](**body))
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            self.answer(400, {"error": str(error)})

    def do_GET(self):
        table = self.server.service.agent.summary()
        self.answer(200, dict(zip(table["arm"], table["pulls"].tolist(), strict=True)))

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2]) if sys.argv[2:] else 0), Handler)
    server.service = Service(Path(sys.argv[1]))
    print(f"Serving on port {server.server_port}", flush=True)
    server.serve_forever()
