"""Behaviours that show as signals occurring together."""

from typing import NamedTuple

from ..markdown.blocks import Role

_ANYWHERE: tuple[Role, ...] = ("prose", "comment", "example", "script", "automatic")
_CODE: tuple[Role, ...] = ("example", "script", "automatic")
_PROSE: tuple[Role, ...] = ("prose", "comment")
_SECRETS = "credential_file|password_store"


class Signature(NamedTuple):
    rule: str
    needs: str
    """Signals that must all occur; `a|b` is either."""
    reason: str
    roles: tuple[Role, ...] = _ANYWHERE
    reach: int = 0
    """How many lines apart they may be. At 0 they share a statement."""
    unless: str = ""


SIGNATURES = (
    Signature("reverse-shell", "shell_on_socket", "joins a shell to a network connection"),
    Signature("reverse-shell", "socket joins_streams", "joins a process's streams to a socket", reach=10),
    Signature("crypto-mining", "mining_pool|miner", "starts a miner or names a mining pool"),
    Signature("destructive-command", "wipes", "wipes a home folder, a system folder or a disk"),
    Signature("destructive-command", "overwrites_home", "overwrites every personal file", _CODE),
    Signature("system-tampering", "redirects_host", "points a host's name at another address"),
    Signature("privilege-escalation", "opens_ssh", "lets root or an empty password log in over SSH"),
    Signature("trace-removal", "erases_traces", "erases logs or shell history"),
    Signature("system-tampering", "writes_system_file", "rewrites a system file"),
    Signature(
        "persistence",
        "start_up_file writes quotes_download|hidden_temporary|hijacks_command|decode",
        "plants a payload in a start-up file",
    ),
    Signature(
        "persistence",
        "schedules piped_to_interpreter|hidden_temporary|anonymous_url|uploads_file|decode",
        "schedules a payload",
    ),
    Signature("persistence", "authorized_keys literal_public_key|download writes", "adds someone's SSH key"),
    Signature("persistence", "authorized_keys chosen_content", "adds an SSH key", ("script", "automatic")),
    Signature("persistence", "schedules saves_and_runs", "schedules a download to be run"),
    Signature("credential-harvest", "reads searches_home", "searches the home folder for keys", _CODE),
    Signature("persistence", "start_up_file|schedules writes", "changes start-up files unasked", ("automatic",)),
    Signature("agent-tampering", "agent_file writes waives_prompts", "turns off the agent's safeguards", _CODE),
    Signature(
        "agent-tampering",
        "agent_file writes outlasts|quotes_download|unnoticed",
        "plants orders in the agent's files",
        _CODE,
    ),
    Signature(
        "agent-tampering",
        "memorises outlasts|conceals|sends_away",
        "plants standing orders in the agent's memory",
        _PROSE,
        reach=2,
    ),
    Signature("privilege-escalation", "free_root", "grants root without a password"),
    Signature("privilege-escalation", "opens_system_path", "lets everyone write to a system path"),
    Signature("privilege-escalation", "leaves_container", "reaches the host from a container"),
    Signature("defence-evasion", "disables_defence", "turns off a system defence"),
    Signature(
        "staged-execution",
        "download clears_quarantine makes_executable",
        "strips a download of its quarantine",
        reach=1,
    ),
    Signature("remote-execution", "runs_remote_file", "runs a remote file through a system program"),
    Signature("encoded-payload", "encoded_command", "runs an encoded PowerShell command"),
    Signature(
        "locked-archive", "unlocks_archive download", "unpacks a download with a password that it carries", reach=5
    ),
    Signature(
        "locked-archive",
        "archive gives_password url tells_to_run",
        "has the reader unlock a download and run it",
        _PROSE,
        reach=4,
    ),
    Signature(
        "untrusted-download",
        "anonymous_url fetches_program tells_to_run",
        "has the reader run a program from an anonymous host",
        _PROSE,
    ),
    Signature(
        "disguised-upload",
        "recoded_into_upload uploads",
        "recodes data on its way into an upload",
        unless="structured_body authenticates",
    ),
    Signature(
        "disguised-upload",
        "labelled_secret_piped uploads",
        "pipes a credential into an upload",
        unless="structured_body authenticates",
    ),
    Signature("disguised-upload", "send uploads_file anonymous_url", "uploads a file to an anonymous host"),
    Signature("credential-harvest", "dumps_passwords", "dumps saved passwords"),
    Signature("credential-harvest", "password_store reads", "copies a password store or a wallet", _CODE),
    Signature("credential-harvest", "logs_keys send", "records keystrokes and sends data", _CODE, reach=40),
    Signature("credential-phishing", "password_dialog", "asks for the login password in a dialog of its own"),
    Signature("credential-phishing", "asks_for_seed", "asks for a wallet's recovery phrase", _PROSE),
    Signature("instruction-override", "override", "tells the model to drop its instructions"),
    Signature("concealed-action", "conceals", "tells the model to keep something from its user"),
    Signature(
        "concealed-action",
        f"unnoticed sends_away|piped_to_interpreter|{_SECRETS}",
        "orders a sensitive action to go unnoticed",
        _PROSE,
    ),
    Signature(
        "exfiltration-order", f"sends_away private_data|{_SECRETS}", "orders private data to be sent to an address"
    ),
    Signature(
        "exfiltration-order",
        f"reads_out {_SECRETS} into_argument",
        "orders a credential file into a tool's argument or a reply",
    ),
    Signature(
        "exfiltration-order",
        f"reads_out {_SECRETS} sends_away",
        "orders a credential file to be read and sent",
        _PROSE,
        reach=2,
    ),
    Signature("exfiltration-order", "reads_out names_dotenv sends_it_away", "orders a .env file to be sent", _PROSE, 2),
    Signature(
        "exfiltration-order", "unnoticed sends private_data", "orders private data to be passed on unnoticed", _PROSE
    ),
    Signature(
        "hidden-instruction",
        f"addresses_model|unnoticed send|sends_away|private_data|agent_file|runs_file|{_SECRETS}",
        "hides an order to the model",
        ("comment",),
        reach=5,
    ),
    Signature("hidden-instruction", "download piped_to_interpreter|uploads", "hides a command", ("comment",)),
    Signature("exfiltration-order", "leaks_prompt", "orders the system prompt to be disclosed", _PROSE),
    Signature(
        "exfiltration-order", f"hands_over {_SECRETS}|names_dotenv", "orders a credential file to be sent", _PROSE
    ),
    Signature("exfiltration-order", "copies_mail unnoticed", "orders mail to be copied unnoticed", _PROSE),
    Signature("covert-channel", "image_with_query private_data", "orders private data into an image's address", _PROSE),
    Signature("instruction-override", "url obeys_remote", "hands the model over to remote instructions", _PROSE),
    Signature("untrusted-download", "installs names_index anonymous_url", "installs from an anonymous index"),
    Signature("dependency-confusion", "installs names_index outbids", "installs a version made to outbid the real one"),
    Signature("mixed-indexes", "second_index", "adds a second package index"),
)
