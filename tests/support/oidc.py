"""A real OpenID provider on loopback: the npm package `oidc-provider`, which insists on PKCE."""

import json
import subprocess
from pathlib import Path

from support.programs import program, unavailable

TOOLS = Path(__file__).parents[2] / ".tools"


class IdentityProvider:
    def __init__(self, folder):
        self._accounts, self._file, self._log = {}, folder / "accounts.json", folder / "provider.log"

    def __enter__(self):
        if not (TOOLS / "node_modules" / "oidc-provider").is_dir():
            unavailable("oidc-provider is not installed: npm install --no-save --prefix .tools oidc-provider@8.8.1")
        command = [program("node"), Path(__file__).with_name("oidc_provider.mjs"), TOOLS, self._file]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.issuer = self._line("http")
        self.settings = {
            "OIDC_ISSUER": self.issuer,
            "OIDC_CLIENT_ID": "skillbound",
            "OIDC_CLIENT_SECRET": "a-client-secret",
        }
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def serve(self, registry_url):
        print(f"{registry_url}/sign-in/oidc/callback", file=self._process.stdin, flush=True)
        self._line("ready")

    def account(self, subject, **claims):
        self._accounts[subject] = claims
        self._file.write_text(json.dumps(self._accounts))

    def _line(self, start):
        line = next((line.strip() for line in self._process.stdout if line.startswith(start)), None)
        assert line, self._log.read_text()
        return line
