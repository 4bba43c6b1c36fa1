"""Pays an invoice under a grant, then changes the things that a grant must not outlive."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
from bank import PAYMENT, Bank

from skillbound.client import Connection
from skillbound.runtime.fence import HEADER
from skillbound.runtime.http import HttpAdapter
from skillbound.runtime.monitor import Monitor, Refused

HERE, SKILLBOUND = Path(__file__).resolve().parent, [sys.executable, "-m", "skillbound"]
INVOICE = {"number": "1042", "vendor": "vendor-a", "total": "420.50"}


def operator(*arguments):
    done = subprocess.run([*SKILLBOUND, *map(str, arguments), "--json"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout)


def order(helper):
    return runpy.run_path(str(HERE / helper / "scripts" / "wire.py"))["order"](INVOICE)


@contextmanager
def registry(folder):
    for name in [name for name in os.environ if name.startswith("SKILLBOUND_")]:
        del os.environ[name]
    command = [*SKILLBOUND, "serve", "--data", str(folder / "data"), "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            announcement = ""
            for line in server.stdout:
                announcement += line
                if line == "}\n":
                    break
            os.environ["SKILLBOUND_REGISTRY"] = json.loads(announcement)["url"]
            os.environ["SKILLBOUND_TOKEN"] = (folder / "data" / "admin-token").read_text().strip()
            os.environ["SKILLBOUND_HOME"] = str(folder / "home")
            yield
        finally:
            server.terminate()


def story(agent, bank, client):
    def pay(what, grant, payment):
        adapter = HttpAdapter(Monitor(agent, grant), client, {f"POST {bank.url}": PAYMENT})
        try:
            response = adapter.request("POST", bank.url, json=payment)
        except Refused as refusal:
            ruling = refusal.ruling
            print(f"{what}\n    {ruling.decision}  {ruling.message}")
            for node in ruling.diff.nodes if ruling.diff else ():
                print(f"      {node.change} {node.kind} {node.locator}")
            return None
        print(f"{what}\n    ALLOW_COMMIT  The bank says: {response.text}")
        return response.request.headers[HEADER]

    grant = operator("grant", "issue", "acme/invoice-pay", "--ceiling", HERE / "ceiling.json")["grant"]
    honest = order("bank-wire-2.1")
    fence = pay("The agent pays invoice 1042.", grant, honest)
    replayed = client.post(bank.url, json=honest, headers={HEADER: fence})
    print(f"It sends the same fence again.\n    The bank says: {replayed.text}")
    pay("It takes the payee from one clause and the amount from another.", grant, honest | {"to": "customer-b"})

    operator("grant", "epoch", "service:bank")
    pay("The bank is redeployed.", grant, honest)
    grant = operator("grant", "renew", grant, "--yes")["grant"]
    pay("The operator issues a new grant, and invoice 1043 is due.", grant, honest | {"amount": 80, "memo": "1043"})

    operator("publish", HERE / "bank-wire-2.2")
    pay("bank-wire 2.2 is published; invoice-pay has not changed by one byte.", grant, honest)
    grant = operator("grant", "renew", grant, "--yes")["grant"]
    pay("The operator accepts it, and the new helper changes the recipient.", grant, order("bank-wire-2.2"))
    print(f"\nThe bank's ledger: {', '.join(bank.ledger)}")


def main():
    with tempfile.TemporaryDirectory() as scratch, registry(folder := Path(scratch)):
        operator("publish", HERE / "bank-wire-2.1", HERE / "invoice-pay")
        with Connection() as admin:  # the agent's token can use a grant, but not issue one
            token, trust = admin.call("POST", "/tokens", dict, body={"scope": "read"})["token"], admin.trust
        with Bank(trust, folder) as bank, Connection(token=token) as agent, httpx.Client(trust_env=False) as client:
            threading.Thread(target=bank.serve_forever, daemon=True).start()
            story(agent, bank, client)
            bank.shutdown()


if __name__ == "__main__":
    main()
