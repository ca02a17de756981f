"""A real `karl serve` process, for any test that wants one."""

import json
import os
import subprocess
import sys
import time
import uuid

import msgspec
import requests

from karl_shared.api.messages import Inventory, RankReply, Status
from karl_shared.home import SERVER_FILE


def wait_for(condition, what, seconds=300):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def karl(*arguments, home=None):
    """Runs the real command to its end."""
    return subprocess.run(
        [sys.executable, "-m", "karl", *map(str, arguments)],
        env={**os.environ, "KARL_HOME": str(home or os.environ["KARL_HOME"])},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )


class LiveServer:
    """Starts on entering and stops on leaving. It may be killed and started again in between."""

    def __init__(self, home, *arguments):
        self.home = home
        self.arguments = arguments
        self.log = home.with_name(f"{home.name}.log")
        self.session = requests.Session()
        self.session.trust_env = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.session.close()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "karl", "serve", *self.arguments],
                env={**os.environ, "KARL_HOME": str(self.home)},
                stdout=log,
                stderr=log,
            )
        address = wait_for(self._address, "server.json")
        self.port, self.token = address["port"], address["token"]
        self.session.headers["Authorization"] = f"Bearer {self.token}"

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def request(self, method, path, **options):
        url = f"http://127.0.0.1:{self.port}{path}"
        return self.session.request(method, url, timeout=120, **options)

    def profile(self, profile_id=None):
        return LiveProfile(self, profile_id or uuid.uuid4().hex)

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            address = json.loads((self.home / SERVER_FILE).read_text())
        except FileNotFoundError:
            return None
        return address if address["pid"] == self.process.pid else None


class LiveProfile:
    """One profile's routes, in the messages of `karl_shared`."""

    def __init__(self, server, profile_id):
        self.server = server
        self.id = profile_id
        self.folder = server.home / "profiles" / profile_id

    def inventory(self):
        return self._call("GET", "inventory", Inventory)

    def status(self):
        return self._call("GET", "status", Status)

    def send(self, changes):
        return self._call("POST", "changes", Status, data=msgspec.json.encode(changes))

    def rank(self, request):
        return self._call("POST", "rank", RankReply, data=msgspec.json.encode(request))

    def wait_until_ready(self):
        self._wait(lambda status: status.state == "ready")

    def wait_until_idle(self):
        """Until no background work is left, so that rankings change only with the data."""
        self._wait(lambda status: status == Status("ready"))

    def _wait(self, wanted):
        def reached():
            status = self.status()
            assert status.state != "failed", status.detail
            return wanted(status)

        wait_for(reached, "the profile")

    def _call(self, method, route, reply_type, **options):
        response = self.server.request(method, f"/v1/profiles/{self.id}/{route}", **options)
        assert response.ok, response.text
        return msgspec.json.decode(response.content, type=reply_type)
