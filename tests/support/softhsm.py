"""A SoftHSM token in a folder of its own."""

import os
import subprocess
import sys
from pathlib import Path

from support.programs import program, unavailable

PIN = "123456"
_GENERATE = """
import sys, pkcs11
from pkcs11.util.ec import encode_named_curve_parameters

with pkcs11.lib(sys.argv[1]).get_token(token_label="test").open(rw=True, user_pin=sys.argv[2]) as session:
    curve = {pkcs11.Attribute.EC_PARAMS: encode_named_curve_parameters("secp256r1")}
    for number in range(1, int(sys.argv[3]) + 1):
        domain = session.create_domain_parameters(pkcs11.KeyType.EC, curve, local=True)
        domain.generate_keypair(id=bytes([number]), store=True)
"""


def make_token(folder, keys):
    """Holds `hsm:1?label=test` and so on. Returns the environment variables that lead to it."""
    tool = Path(program("softhsm2-util")).resolve()
    library = next(tool.parents[1].glob("lib*/softhsm/libsofthsm2.so"), None) or unavailable("no SoftHSM library")
    folder.mkdir()
    (folder / "softhsm2.conf").write_text(f"directories.tokendir = {folder}\n")
    variables = {"SOFTHSM2_CONF": str(folder / "softhsm2.conf"), "PYKCS11LIB": str(library)}
    for command in (
        [tool, "--init-token", "--free", "--label", "test", "--pin", PIN, "--so-pin", PIN],
        [sys.executable, "-c", _GENERATE, library, PIN, str(keys)],
    ):
        subprocess.run(command, env=os.environ | variables, check=True, capture_output=True, timeout=120)
    return variables
