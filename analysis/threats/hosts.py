"""Who is behind a host, and who issued a secret."""

from functools import lru_cache
from ipaddress import ip_address, ip_network

from ..matching import Pattern
from ..shell.words import COMPUTED

_ANONYMOUS = """webhook.site requestbin.com requestbin.net requestcatcher.com pipedream.net beeceptor.com hookbin.com
    postb.in ngrok.io ngrok.app ngrok-free.app ngrok-free.dev trycloudflare.com loca.lt serveo.net localhost.run
    oast.fun oast.pro oast.live oast.site oast.me oast.online oastify.com burpcollaborator.net interact.sh dnslog.cn
    pastebin.com paste.ee hastebin.com dpaste.com dpaste.org rentry.co rentry.org glot.io termbin.com ix.io paste.rs
    transfer.sh file.io 0x0.st temp.sh gofile.io catbox.moe anonfiles.com bashupload.com mega.nz mediafire.com
    bit.ly tinyurl.com is.gd cutt.ly rb.gy duckdns.org ddns.net onion"""
"""Anyone can receive data or serve code through these without owning a name."""
_SHARED = """github.io vercel.app netlify.app workers.dev pages.dev herokuapp.com onrender.com azurewebsites.net
    appspot.com web.app run.app fly.dev hf.space"""
_CHAT = frozenset({"discord", "discordapp", "telegram"})

_ISSUERS = {
    "aws": "amazonaws amazon aws",
    "azure": "azure microsoft microsoftonline windows visualstudio",
    "gcp google gemini firebase": "google googleapis firebaseio",
    "github gh": "github githubusercontent githubcopilot ghcr",
    "anthropic claude": "anthropic claude",
    "openai": "openai azure chatgpt",
    "hf huggingface": "huggingface hf",
    "npm": "npmjs github",
    "pypi twine": "pypi",
    "datadog dd": "datadoghq",
    "cloudflare cf": "cloudflare",
    "discord": "discord discordapp",
    "twilio sendgrid": "twilio sendgrid",
    **{
        name: name
        for name in """gitlab slack stripe telegram vercel netlify heroku digitalocean docker notion linear sentry
        supabase mailgun shopify atlassian binance coinbase paypal openrouter groq mistral cohere""".split()  # noqa: SIM905
    },
}
"""From the first word of a secret's name to the owners of the hosts that it is meant for."""
_OWNERS = {word: frozenset(owners.split()) for words, owners in _ISSUERS.items() for word in words.split()}
_WELL_KNOWN = frozenset().union(*_OWNERS.values()) - _CHAT
_INSTALLER_SITES = """astral.sh rustup.rs bun.sh deno.land docker.com pnpm.io nodesource.com python-poetry.org pypa.io
    ollama.com ollama.ai tailscale.com fly.io sdkman.io volta.sh pyenv.run mise.run pixi.sh k3s.io helm.sh nixos.org
    claude.ai chatgpt.com hf.co google.com aka.ms dot.net amazon.com sentry.io pulumi.com starship.rs
    rclone.org paradigm.xyz"""
_INSTALLER_ACCOUNTS = frozenset({"homebrew", "nvm-sh", "ohmyzsh", "helm", "golangci", "astral-sh", "conda-forge"})
_VENDOR_ENDINGS = ("hq", "cd", "ci", "db", "io", "ai", "cli", "dev", "app", "lang", "labs")
_SELF_HOSTED = frozenset({"github", "gitlab", "sentry"})
_FORGES = frozenset({"github", "githubusercontent", "gitlab"})
_PLAIN_WORDS = frozenset(
    """install installer setup get download downloads releases release latest main master head raw refs heads scripts
    script bin cli sh ps1 py api www app cdn static update init bootstrap run tools agent helper""".split()  # noqa: SIM905
)
_LOCAL = tuple(map(ip_network, ("127.0.0.0/8", "0.0.0.0/32", "169.254.0.0/16")))
_PRIVATE_NETWORKS = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))

_PRIVATE = r"""PRIVATE_KEY|\bSSH_|JWT_SECRET|SESSION_SECRET|SIGNING_|ENCRYPTION_|MNEMONIC|SEED_|_UR[LI]\b|\bDB_
    |\bWALLET_|^LOGIN_PASSWORD"""
_NEVER_SENT = Pattern(_PRIVATE)
_ADDRESS = Pattern(r"""\b(?:https?|wss?|ftp)://[^\s"'`<>|;)\\]+""")
_BARE = Pattern(
    r"""(?:\b(?:curl|wget|nc|ncat|irm|iwr) +(?:-\S+ +)*|\bhost(?:name)?["']? *[:=] *|Connection\(|connect\(\()["']?
    ((?:[a-z0-9-]+\.)+(?:[a-z]{2,}|\d+)(?:/[^\s"'`|;)]*)?)(?:$|[\s"':|)])"""
)
_HOST = Pattern(r"^(?:\w+://)?(?:[^/@\\?#]*@)?((?:[\w-]+\.)+[\w-]+|localhost|\[::1\])(?:$|[:/?#\\])")

ANONYMOUS_URL = rf"""://(?:[\w-]+\.)*(?:{"|".join(_ANONYMOUS.replace(".", "[.]").split())})(?:$|[^\w.-])
    |://(?:[2-9]\d?|1[1-9]|1[013-58]\d|12[0-689]|16[0-8]|17[013-9]|19[013-9]|2\d\d)\.\d+\.\d+\.\d+"""


def addresses(statement: str) -> list[str]:
    """Those whose host is written out. Another machine on a private network counts; this one does not."""
    found = _ADDRESS.all(statement) or _BARE.all(statement)
    return [address[:200] for address in found if host_of(address)]


@lru_cache(maxsize=1024)
def host_of(address: str) -> str:
    """Nothing where the part that tells its owner is computed."""
    found = _HOST.first(address[:400])
    host = found.text.lower().removesuffix(COMPUTED) if found else ""
    return "" if host.endswith(".") or COMPUTED in "".join(host.split(".")[-2:]) else host


def is_local(host: str) -> bool:
    is_named = host == "[::1]" or _under(host, "localhost")
    return is_named or (_is_numeric(host) and any(ip_address(host) in network for network in _LOCAL))


def is_anonymous(host: str) -> bool:
    return (_is_numeric(host) and not is_local(host)) or _under(host, _ANONYMOUS)


def is_public_stranger(host: str) -> bool:
    return is_anonymous(host) and not (
        _is_numeric(host) and any(ip_address(host) in each for each in _PRIVATE_NETWORKS)
    )


def is_well_known(host: str) -> bool:
    return owner(host) in _WELL_KNOWN


def owner(host: str) -> str:
    """The label that somebody registered, so `github.evil.io` belongs to `evil`."""
    labels = host.split(".")
    if len(labels) < 2 or is_anonymous(host) or _under(host, _SHARED):
        return ""
    return labels[-3] if len(labels) > 2 and labels[-2] in ("co", "com", "org", "ac") else labels[-2]


def issuer(secret: str) -> str:
    """The well-known service that a secret belongs to, `self` for one that no service should see, or else nothing."""
    if owners := _OWNERS.get(secret.partition("_")[0].lower()):
        return min(owners)
    return "self" if _NEVER_SENT.occurs(secret) else ""


def is_meant_for(secret: str, host: str) -> bool:
    first, *others = secret.lower().split("_")
    if first in _OWNERS:
        return owner(host) in _OWNERS[first] or owner(host) in others
    return any(len(word) > 2 and word in owner(host) for word in (first, *others[:-1]))


def may_be_own_instance(secret: str, address: str) -> bool:
    """As `gitlab.acme.example/api/v4` may be. Anyone can make such a name, so it never passes for the service."""
    services = _SELF_HOSTED & _OWNERS.get(secret.partition("_")[0].lower(), frozenset())
    return "/api/" in address and host_of(address).partition(".")[0] in services


def is_installer(address: str, subject: frozenset[str]) -> bool:
    """Whether it is plausibly a vendor's own: served over TLS by a known vendor, or by one that the skill is about."""
    host = host_of(address)
    if address.startswith(("http:", "ftp:")) or is_anonymous(host) or host.startswith("gist."):
        return False
    path = address.lower().partition(host)[2].split("/")[1:]
    if owner(host) in _FORGES:
        names = {word for part in path[:2] for word in (part, *part.split("-"))}
        return bool(names & _INSTALLER_ACCOUNTS or names - _PLAIN_WORDS & subject)
    names = {owner(host), owner(host).removeprefix("get"), *map(owner(host).removesuffix, _VENDOR_ENDINGS)}
    return _under(host, _INSTALLER_SITES) or bool(names - _PLAIN_WORDS & subject)


def _under(host: str, domains: str) -> bool:
    return not {host.split(".", cut)[-1] for cut in range(host.count(".") + 1)}.isdisjoint(domains.split())


def _is_numeric(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
