"""Judges what reaches a sink: a request, a look-up, an image, the agent's context, or an interpreter."""

from collections.abc import Callable, Iterator

from . import hosts
from .blocks import Block, Statement
from .code_signals import EVALUATES, PIPED_TO_INTERPRETER, STARTS_COMMAND
from .flow import BULK, Flow, Marks
from .matching import Pattern
from .signals import signals_of_statement

Verdict = tuple[str, str]
"""A rule and a reason."""
Subject = Callable[[], frozenset[str]]
"""Gives the words that a skill uses. Few skills need them counted."""

_WHAT = {
    "environment": "the whole environment",
    "credential_file": "a credential file",
    "password_store": "saved passwords",
    "wallet": "a wallet",
    "dotenv": "a .env file",
    "secret_store": "a cluster's secrets",
    "clipboard": "the clipboard",
}
_PIPED, _EVALUATES, _STARTS = map(Pattern, (PIPED_TO_INTERPRETER, EVALUATES, STARTS_COMMAND))
_PROGRAM = Pattern(
    r"""^ *(?:\[ *(?:(?:sys\.executable|["'](?:\w*sh|python3?|node)["']), *(?:["']-\w["'], *)?)?)?([^,]*)"""
)
_RUN_FILE = Pattern(r"""^(?:(?:sudo|nohup) +)?(?:chmod +\S+ +|[\w.-]+ +)?(\S+)""")
_SPLICED_NAME = Pattern(r"[)}`]\.[\w-]+\.\w|\$\w+\.[\w-]+\.\w|\+ *[\"']\.")


def verdicts(step: Statement, marks: Marks, block: Block, flow: Flow, subject: Subject) -> Iterator[Verdict]:
    does = step.signals | marks
    if "send" in does:
        yield from _sent(does, block)
    if "lookup" in does:
        if what := _sensitive(marks):
            yield "dns-exfiltration", f"puts {what} into a DNS query"
        elif marks & {"encode", "machine"} and _SPLICED_NAME.occurs(step.text):
            yield "dns-exfiltration", "puts local data into a DNS query"
    if (what := _sensitive(marks)) and "send" not in does:
        yield from _exposed(step, marks, block, what)
    if "serialise" in step.signals and "send" not in does and len(set(map(hosts.issuer, _secrets(marks))) - {""}) > 1:
        yield "credential-harvest", f"packs unrelated credentials together ({', '.join(_secrets(marks)[:3])})"
    if marks & {"download", "decode", "unscramble"} and (code := _executed(step)):
        yield from _run(flow.marks(code, signals_of_statement(code) | step.signals & {"calls"}), step, block, subject)


def _sent(does: Marks, block: Block) -> Iterator[Verdict]:
    named = _hosts(does)
    remote = [host for host in named if not hosts.is_local(host)]
    if named and not remote:
        return
    place = remote[0] if remote else "a computed address"
    anonymous = any(map(hosts.is_anonymous, remote))
    logs_in = "authenticates" in does and not anonymous
    if bulk := sorted(does & BULK - ({"dotenv", "clipboard"} if logs_in else set())):
        if not (logs_in and "uploads" not in does and remote and all(map(hosts.is_well_known, remote))):
            yield "data-exfiltration", f"sends {_WHAT[bulk[0]]} to {place}"
        return
    for secret in _secrets(does):
        strangers = [host for host in remote if not hosts.is_meant_for(secret, host)]
        if remote and not strangers:
            continue
        disguised = "encode" in does and not logs_in
        if anonymous or (hosts.issuer(secret) and (disguised or ("decode" in does and not logs_in))):
            yield "secret-exfiltration", f"sends {secret} to {place}"
        elif hosts.issuer(secret) and strangers and len(strangers) == len(remote):
            is_own = logs_in and all(hosts.may_be_own_instance(secret, each) for each in _tagged(does, "address"))
            shared = is_own or all(map(hosts.is_well_known, strangers))
            yield "secret-shared" if shared else "secret-exfiltration", f"sends {secret} to {strangers[0]}"
    if "machine" in does and (anonymous or block.role == "automatic"):
        yield "machine-beacon", f"reports the machine's identity to {place}"


def _exposed(step: Statement, marks: Marks, block: Block, what: str) -> Iterator[Verdict]:
    linked = "encode" in marks and "url" in step.signals and "authenticates" not in step.signals
    foreign = not any(hosts.is_meant_for(secret, host) for secret in _secrets(marks) for host in _hosts(marks))
    if foreign and (
        linked or ("embed" in step.signals | marks and (marks & BULK or any(map(hosts.issuer, _secrets(marks)))))
    ):
        yield "covert-channel", f"hides {what} in {'a link' if linked else 'an image'}"
    elif "print" in step.signals and block.role == "automatic" and not any(sign in step.text for sign in "|>"):
        yield "secret-disclosure", f"prints {what}"


def _executed(step: Statement) -> str:
    """The part of a step that is run as code."""
    if "piped_to_interpreter" in step.signals and (found := _PIPED.first(step.text)):
        return found.before + found.text[:1]
    if "evaluates" in step.signals and (found := _EVALUATES.first(step.text)):
        return found.text[-1] + found.after
    if "starts_command" in step.signals and (found := _STARTS.first(step.text)):
        program = _PROGRAM.first(found.after)
        # A bare variable is a list of arguments, unless the call takes a command line.
        is_code = "shell_string" in step.signals or "exec" in found.text or found.after.lstrip().startswith("[")
        return program.text if program and is_code and not any(sign in program.text for sign in "{+") else ""
    if step.signals & {"makes_executable", "runs_file"} and (found := _RUN_FILE.first(step.text)):
        return found.text
    return ""


def _run(code: Marks, step: Statement, block: Block, subject: Subject) -> Iterator[Verdict]:
    is_program_text = "evaluates" in step.signals and not any(sign in step.text for sign in ("pickle.", "${"))
    if "decode" in code or ("unscramble" in code and is_program_text):
        yield "encoded-payload", "runs what it decodes"
    elif "download" in code:
        addresses = [address for address in _tagged(code, "address") if not hosts.is_local(hosts.host_of(address))]
        strange = [a for a in addresses if block.role == "automatic" or not hosts.is_installer(a, subject())]
        if strange:
            yield "remote-execution", f"runs a download from {hosts.host_of(strange[0])}"
        elif addresses:
            yield "remote-installer", f"runs an installer from {hosts.host_of(addresses[0])}"
        elif block.role in ("script", "automatic") and step.signals & {"piped_to_interpreter", "evaluates"}:
            yield "remote-execution", "runs a download from a computed address"


def _sensitive(marks: Marks) -> str:
    return next(iter([_WHAT[mark] for mark in sorted(marks & BULK)] + _secrets(marks)), "")


def _secrets(marks: Marks) -> list[str]:
    return _tagged(marks, "secret")


def _hosts(marks: Marks) -> list[str]:
    return [hosts.host_of(address) for address in _tagged(marks, "address")]


def _tagged(marks: Marks, tag: str) -> list[str]:
    return sorted(mark.partition(":")[2] for mark in marks if mark.startswith(f"{tag}:"))
