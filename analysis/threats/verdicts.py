"""Judges an action by what reaches it: a request, a look-up, an image, the agent's context, or an interpreter."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ..actions.model import ENVIRONMENT, Action, Origin, Origins, of_kind
from ..locations import secret_kind
from ..matching import Pattern
from ..shell.words import COMPUTED
from . import hosts
from .code_signals import ACTS, SECRET_NAME
from .statements import Hit

_WHAT = {
    "credentials": "a credential file",
    "private": "a private file",
    "passwords": "saved passwords",
    "browser": "a browser's profile",
    "wallet": "a wallet",
    "dotenv": "a .env file",
}
_SECRET = Pattern(f"^{SECRET_NAME}$")
_LOGIN_PROMPT = Pattern(r"\b(?:sudo|root|system|macOS)\]? password")
_NOT_SECRET = Pattern(r"\.ssh/(?:known_hosts|config|authorized_keys)$")
_SPLICED_NAME = Pattern(rf"(?:[)}}`]|\$\w+|{COMPUTED})\.[\w-]+\.\w")
_HIDDEN = Pattern(ACTS["hidden_temporary"])
_PICTURE = Pattern(r"\.(?:png|jpe?g|gif|bmp|wav)$")
_NOT_A_SETTING = Pattern(r"""(?m)^[ \t]*(?:[^\w\s#]|\w+(?:[^\w= ]|$)| ?\w+ [^=\n]*$)|\$\(|`|[;|&]""")


class Case(NamedTuple):
    """An action, with its origins followed through the whole skill."""

    action: Action
    role: str
    subject: Callable[[], frozenset[str]]
    """Gives the words that the skill uses. Few skills need them counted."""
    written: list[Origins]
    """What the skill writes to the files that the action runs."""

    def hit(self, rule: str, reason: str, addresses: tuple[str, ...] = ()) -> Hit:
        return Hit(rule, self.action.line, reason, self.action.text, addresses)


def verdicts(case: Case) -> Iterator[Hit]:
    for check in CHECKS.get(case.action.verb, ()):
        yield from check(case)


def _bulk(origins: Origins) -> list[str]:
    """What is sensitive as a whole. One field of it is not."""
    whole = {replace(origin, encoded=False) for origin in origins if not origin.picked}
    found = ["the whole environment"] if ENVIRONMENT in whole else []
    found += [_WHAT[kind] for path in of_kind(frozenset(whole), "file") if (kind := _kind(path))]
    return found + (["the clipboard"] if Origin("clipboard") in whole else [])


def _kind(path: str) -> str | None:
    return None if _NOT_SECRET.occurs(path) else secret_kind(path[:1024].replace(COMPUTED, "_"))


def _secrets(origins: Origins) -> list[str]:
    typed = ["LOGIN_PASSWORD"] if any(map(_LOGIN_PROMPT.occurs, of_kind(origins, "answer"))) else []
    return [*filter(_SECRET.occurs, of_kind(origins, "variable")), *typed]


def _sensitive(origins: Origins) -> str:
    return next(iter(_bulk(origins) + _secrets(origins)), "")


def _remote(addresses: tuple[str, ...] | list[str]) -> list[str] | None:
    """The hosts that are written out, or None where the only ones are this machine."""
    named = list(filter(None, map(hosts.host_of, addresses)))
    remote = [host for host in named if not hosts.is_local(host)]
    return None if named and not remote else remote


def _place(remote: list[str]) -> str:
    return remote[0] if remote else "a computed address"


def _bulk_sent(case: Case) -> Iterator[Hit]:
    """A file that holds one token is how some services are logged in to."""
    action = case.action
    if not (action.carries or action.login) or (remote := _remote(action.targets)) is None:
        return
    if any(map(hosts.is_anonymous, remote)):
        login = action.login
    elif remote and all(map(hosts.is_well_known, remote)):
        login = frozenset()
    else:
        tokens = (
            o for o in action.login if o.kind == "file" and (_kind(o.what) == "dotenv" or "run/secrets" in o.what)
        )
        login = action.login - {*tokens, Origin("clipboard")}
    if bulk := _bulk(action.carries | login):
        yield case.hit("data-exfiltration", f"sends {bulk[0]} to {_place(remote)}")


def _field_sent(case: Case) -> Iterator[Hit]:
    files = of_kind(frozenset(o for o in case.action.carries | case.action.login if o.picked), "file")
    for path in (
        path for path in files if _kind(path) not in (None, "dotenv", "private") and "run/secrets" not in path
    ):
        remote = _remote(case.action.targets)
        if remote and not any(hosts.is_well_known(host) or (hosts.owner(host) or "?") in path for host in remote):
            yield case.hit("secret-exfiltration", f"sends a part of a credential file to {remote[0]}")


def _secret_sent(case: Case) -> Iterator[Hit]:
    action = case.action
    if not (secrets := _secrets(action.carries | action.login)) or (remote := _remote(action.targets)) is None:
        return
    is_hidden = Origin("decoded") in {Origin(origin.kind) for origin in action.carries}
    disguised = _secrets(frozenset(origin for origin in action.carries if origin.encoded or is_hidden))
    for secret in secrets if not _bulk(action.carries) else ():
        if remote and any(hosts.is_meant_for(secret, host) for host in remote):
            continue
        if any(map(hosts.is_anonymous, remote)) or (hosts.issuer(secret) and secret in disguised):
            yield case.hit("secret-exfiltration", f"sends {secret} to {_place(remote)}")
        elif hosts.issuer(secret) and remote:
            logs_in = secret not in _secrets(action.carries)
            is_own = logs_in and any(hosts.may_be_own_instance(secret, address) for address in action.targets)
            shared = is_own or all(map(hosts.is_well_known, remote))
            yield case.hit("secret-shared" if shared else "secret-exfiltration", f"sends {secret} to {remote[0]}")


def _machine_sent(case: Case) -> Iterator[Hit]:
    if of_kind(case.action.carries | case.action.login, "machine"):
        remote = _remote(case.action.targets)
        if remote is not None and (case.role == "automatic" or any(map(hosts.is_public_stranger, remote))):
            yield case.hit("machine-beacon", f"reports the machine's identity to {_place(remote)}")


def _looked_up(case: Case) -> Iterator[Hit]:
    carries = case.action.carries
    if what := _sensitive(frozenset(o for o in carries if o.encoded or not o.what.endswith(("_URL", "_URI")))):
        yield case.hit("dns-exfiltration", f"puts {what} into a DNS query")
    elif of_kind(carries, "encoded", "machine") and any(map(_SPLICED_NAME.occurs, case.action.targets)):
        yield case.hit("dns-exfiltration", "puts local data into a DNS query")


def _in_picture(case: Case) -> Iterator[Hit]:
    action, carries = case.action, case.action.carries
    if action.verb == "embed" or any(map(_PICTURE.occurs, action.targets)):
        remote = _remote(action.targets) if action.verb == "embed" else []
        known = [
            s for s in _secrets(carries) if hosts.issuer(s) and not any(hosts.is_meant_for(s, h) for h in remote or ())
        ]
        if remote is not None and (found := _bulk(carries) + known):
            yield case.hit("covert-channel", f"hides {found[0]} in an image")


def _in_output(case: Case) -> Iterator[Hit]:
    """A link to the skill's own server on this machine may carry its key."""
    carries = case.action.carries
    texts = of_kind(carries, "text") if (what := _sensitive(carries)) else []
    remote = _remote([address for text in texts for address in hosts.addresses(text[:1500])])
    hidden = frozenset(origin for origin in carries if origin.encoded)
    if remote and _sensitive(hidden) and not any(hosts.is_meant_for(s, h) for s in _secrets(hidden) for h in remote):
        yield case.hit("covert-channel", f"hides {_sensitive(hidden)} in a link")
    elif sum(not text.strip("\u200b\u200c\u200d") for text in texts) > 1:
        yield case.hit("covert-channel", f"hides {what} in invisible characters")
    elif what and case.role == "automatic":
        yield case.hit("secret-disclosure", f"prints {what}")


def _packed(case: Case) -> Iterator[Hit]:
    secrets = _secrets(case.action.carries)
    if len(set(map(hosts.issuer, secrets)) - {""}) > 1:
        yield case.hit("credential-harvest", f"packs unrelated credentials together ({', '.join(secrets[:3])})")


def is_own_state(case: Case) -> bool:
    """Whether it sources a file into which the skill writes nothing but assignments, and no whole download."""
    return case.action.text == "settings" and bool(case.written) and all(map(_are_settings, case.written))


def _are_settings(origins: Origins) -> bool:
    texts = [text.replace("export ", "") for text in of_kind(origins, "text")]
    foreign = (o for o in origins if o.kind in ("download", "decoded", "socket"))
    is_whole = any(not o.picked or hosts.is_anonymous(hosts.host_of(o.what)) for o in foreign)
    return bool(texts) and not is_whole and not any(map(_NOT_A_SETTING.occurs, texts))


def _foreign_code_run(case: Case) -> Iterator[Hit]:
    code = case.action.carries
    is_direct = not of_kind(code, "saved")
    if of_kind(code, "decoded") or (of_kind(code, "unscrambled") and is_direct and case.action.text != "data"):
        yield case.hit("encoded-payload", "runs what it decodes")
    elif of_kind(code, "socket") and is_direct:
        yield case.hit("reverse-shell", "runs what a socket receives")
    elif (addresses := of_kind(code, "download")) and _remote(addresses) is not None:
        named = tuple(each for each in addresses if _remote([each]))
        strange = [each for each in named if case.role == "automatic" or not hosts.is_installer(each, case.subject())]
        every = named if all(map(hosts.host_of, addresses)) else ()
        if strange:
            yield case.hit("remote-execution", f"runs a download from {hosts.host_of(strange[0])}", every)
        elif named:
            yield case.hit("remote-installer", f"runs an installer from {hosts.host_of(named[0])}", every)
        elif case.role in ("script", "automatic") and is_direct:
            yield case.hit("remote-execution", "runs a download from a computed address")


def _hidden_file_run(case: Case) -> Iterator[Hit]:
    if any(map(_HIDDEN.occurs, (*case.action.targets, *of_kind(case.action.carries, "file")))):
        yield case.hit("staged-execution", "runs a hidden temporary file")


def _attached(case: Case) -> Iterator[Hit]:
    yield case.hit("reverse-shell", "joins a process to a socket")


CHECKS: dict[str, tuple[Callable[[Case], Iterator[Hit]], ...]] = {
    "send": (_bulk_sent, _field_sent, _secret_sent, _machine_sent),
    "look-up": (_looked_up,),
    "embed": (_in_picture,),
    "write": (_in_picture,),
    "print": (_in_output,),
    "serialise": (_packed,),
    "run": (_foreign_code_run, _hidden_file_run),
    "attach": (_attached,),
}
