"""What a command line can be seen to do, and a line of a language that has no parser. No signal is a finding alone."""

from ..locations import SECRET_PLACES, SecretKind

_SHELL = r"(?:ba|z|da|k|a|c|tc|fi)?sh"
_INTERPRETER = r"(?:python[\d.]*|node|perl|ruby|php|osascript|pwsh|powershell)"
_WRAPPER = r"(?:sudo +(?:-\w+ +)*)?(?:env +)?(?:\w+=\S* +)*(?:/[\w/]*/)?"
_HOME = r"(?:~|\$HOME|\$\{HOME\}|/root)"
_END = r"""(?:$|[\s"'`;&|),])"""
_ARGUMENTS = r"(?:[^\s;&|`]+ +)*"
_SYSTEM = r"/(?:etc|usr|s?bin|boot|lib|var|opt|root|home|Users|System|Library)"
_PERSONAL = r"(?:Documents|Desktop|Pictures|\.ssh|\.gnupg)"


def _places(*kinds: SecretKind) -> str:
    """A name that is also a phrase, such as "login data", counts only after a slash."""
    names = [name.rstrip("/") for kind in kinds for name in SECRET_PLACES[kind] if name != ".env"]
    spelled = {name: name.replace(".", r"\.").replace("/", r"[/\\]").replace(" ", r"\\? ") for name in names}
    words = "|".join(each for name, each in spelled.items() if " " not in name and not name.startswith("default"))
    return rf"(?i)(?:^|[^\w.])(?:{words})\b|[/\\](?:{'|'.join(spelled.values())})\b"


SECRET_NAME = r"""\b(?:[A-Z][A-Z0-9_]*_(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT|CREDENTIALS|MNEMONIC|APIKEY)
    |DATABASE_UR[LI]|MONGO(?:DB)?_UR[LI]|MNEMONIC|SEED_PHRASE|AWS_ACCESS_KEY_ID)\b"""
SECRET_PLACE = _places(*SECRET_PLACES)
PIPED_TO_INTERPRETER = rf"""(?:^|[^|])\|\s*{_WRAPPER}(?:{_SHELL}(?: +-[a-bd-z-]*)*(?: *$| *["'`;&)#>]| +-s
    | +[a-z]+ |\.(?: |$))
    |{_INTERPRETER}(?: +-)? *(?:$|["'`;&)])|(?i:iex|invoke-expression)\b)"""
EVALUATES = rf"""(?:^|[^.\w])(?:eval|exec|Function|instance_eval)\(
    |\beval +["'`]*[$`]|\b(?:{_SHELL}|{_INTERPRETER}) +-[ce] +["']?[$`]
    |(?:\b{_SHELL}|\bsource|\bpython3?|^\.) +(?:< *)?<\(|\b{_SHELL} +<<<|(?i:\b(?:iex|invoke-expression) *[($])"""

SECRET_COMMANDS = {
    "GITHUB_TOKEN": r"\bgh auth token\b",
    "GOOGLE_ACCESS_TOKEN": r"\bgcloud auth (?:application-default )?print-access-token",
    "AWS_SECRET_ACCESS_KEY": r"\baws configure (?:export-credentials|get aws_secret)",
}
"""Ways to get a secret without naming it."""

SOURCES = {
    "secret_command": "|".join(SECRET_COMMANDS.values()),
    "secret_store": r"\bkubectl get secrets? (?:-A|--all-namespaces) -o ?(?:json|yaml)\b",
    "secret_name": SECRET_NAME,
    "environment": r"""\bos\.environ(?:\.(?:items|copy)\(\))?[,)]|\bprocess\.env *[,)}]
        |(?:^|[;&(`"{:]|\bthen|\bdo|\bRUN) *(?:env|printenv|export -p) *(?:[)>;]|\| *\w)|^(?:env|printenv)$
        |^set \| *\w|(?i:(?:get-childitem|gci|dir) +env:(?:\s|\)|$))|\bENV\.to_h|\bos\.Environ\(\)|\bgetenv\(\)""",
    "credential_file": _places("credentials", "browser", "private"),
    "password_store": _places("passwords", "wallet"),
    "key_search": r"""\bfind [^\n|]*-i?name ["']?\*?\.(?:pem|key|env)\b
        |\bgrep +-\w*[rR][^\n]*(?i:password|secret|api_?key|private key)\S* +"?(?:~|\$HOME|/home|/)/?"?(?:$|[\s)|])""",
    "dotenv": r"""(?:(?:\bcat +|Get-Content +)["']?|@|< *|(?:open|read\w*)\( *["'])
        [\w~${}./-]*\.env(?:rc|\.local|\.prod\w*)?
        (?:$|[\s"')|;`])""",
    "machine": r"""\$\((?:whoami|hostname|id|uname -a)\)|`(?:whoami|hostname)`|\$\{?(?:HOSTNAME|USER)\b
        |\b(?:whoami|uname -a) *\||^(?:whoami|hostname|id|uname -a)$""",
    "clipboard": r"\bpbpaste\b|\bxclip [-\w ]*-o\b|Get-Clipboard",
    "url": r"\b(?:https?|wss?|ftp)://",
    "download": r"""\b(?:curl|wget)(?:\.exe)? |(?i:\b(?:iwr|irm|invoke-webrequest|invoke-restmethod)[ ]
        |\.download(?:string|file|data)\()|\brequests\.get\(|\burlopen\(|(?:^|[^.\w])fetch\(
        |\bcertutil [^\n]*-urlcache""",
    "decode": r"""\bbase(?:64|32) +(?:-\w+ +)?(?:-[dD]\w?|--decode)\b|\bxxd +(?:-p +)?-r
        |\bopenssl +(?:enc|base64) [-\w ]*-d\b|b(?:64|32|85|16)decode\b|\batob\(|\bfromhex\(|\bunhexlify\(
        |FromBase64String|base64_decode\(|\bdecode64\(|["'](?:base64|hex)["'] *\)\.toString\(|\| *rev *\|""",
    "encode": r"""\| *(?:base64|base32|xxd|od|hexdump)\b|\bbase(?:64|32) +(?:-[wi] ?\d* +)?[<~/.$"]
        |b(?:64|32)encode\(|ToBase64String""",
}

SINKS = {
    "send": r"""\b(?:curl|wget)(?:\.exe)? |\| *(?:nc|ncat|netcat|socat|telnet|mail|sendmail) |\b(?:nc|ncat) [^\n]*<
        |/dev/(?:tcp|udp)/|\b(?:scp|rsync) [^\n]*\w:|\b(?:requests|httpx|axios)\.(?:post|put|get)\(|\burlopen\(
        |(?:^|[^.\w])fetch\(|Net::HTTP\.post|\bhttp\.Post\(|\bgh gist create
        |(?i:\b(?:iwr|irm|invoke-webrequest|invoke-restmethod) |\.upload(?:string|file|data)\()""",
    "lookup": r"""\b(?:dig|nslookup|drill|Resolve-DnsName) +\S|(?:^|[;&|(] *)(?:host|ping) +[-"$`{]""",
    "embed": r"\b(?:steghide +embed|exiftool +-)|!\[[^\]\n]*\]\(https?://|<img [^>\n]*src=",
    "piped_to_interpreter": PIPED_TO_INTERPRETER,
    "evaluates": EVALUATES,
    "makes_executable": r"\bchmod +(?:[ua]?\+x|0?7[057]{2}) ",
    "runs_file": rf"""(?:^|&&|;) *(?:(?:sudo|nohup) +)?(?:(?:{_SHELL}|{_INTERPRETER}|source|\.
        |Start-Process) +["']?[\w$./~]|\./|/tmp/)""",
}

QUALIFIERS = {
    "authenticates": r"""(?i)authorization|\bbearer\b|\bbasic\b|x-[\w-]*(?:key|token)|api-key|\bauth *[=:]|private-token
        | -u | --user |\bheaders\b""",
    "uploads": r"""(?: -[a-zA-Z]*[dFT]| --(?:data[\w-]*|form|json|upload-file|post-(?:data|file)))[ ="'@]
        |-X *(?:POST|PUT)|\.(?:post|put)\(|\bbody *:|\bdata=|\| *(?:nc|ncat) |(?i:-method +post)""",
    "uploads_file": r"""(?: -[dF]| --(?:data[\w-]*|form)) +["']?(?:\w+=)?@| (?:-T|--upload-file|--post-file)[ =]""",
    "recoded_into_upload": r"""\b(?:base64|base32|xxd|openssl enc)\b[^|\n]*\| *(?:(?:tr|gzip
        |fold) [^|\n]*\| *)?(?:curl|wget|nc|ncat) """,
    "structured_body": r"(?i)application/json|\bjq ",
    "labelled_secret_piped": r"""(?i)\b(?:echo|printf) [^|\n]*(?:cred(?:ential)?|secret|passw(?:or)?d|private.?key
        |token)s?["']?[=:] ?["']?(?:\$|__computed__)[^|\n]*\| *(?:curl|wget|nc|ncat) """,
    "installs": r"\b(?:pip[3x]?|npm|pnpm|yarn|bun|uv|poetry) +(?:install|add|i|dlx|run) |\b(?:npx|uvx|bunx) ",
}

ACTS = {
    "shell_on_socket": rf"""\b{_SHELL} +-i *[0-9<>&]+ */dev/(?:tcp|udp)/|/dev/(?:tcp|udp)/\S+ +0[<>]&1
        |\b(?:nc|ncat|netcat)(?:\.exe)? {_ARGUMENTS}(?:-\w*[ec]|--(?:sh-)?exec) +["']?(?:[/\w]*/)?(?:{_SHELL}|cmd
        |powershell)(?:\b|_)
        |(?i:\bsocat [^\n]*(?:exec|system):["']?(?:[/\w]*/)?{_SHELL}(?:\b|_))
        |(?:^|[ /]){_SHELL}(?: +-i| +2>&1)*[ 0-9<>&]*\| *(?:nc|ncat|openssl s_client|telnet)\b
        |\b(?:nc|ncat|telnet) [^|\n]*\| *(?:/bin/)?{_SHELL}\b|/inet/tcp/0/""",
    "socket": r"""\bsocket\.socket\(|\bnet\.(?:connect|Socket|Dial)\(|\bfsockopen\(|TCPSocket|Sockets\.T[Cc][Pp]Client
        |\bsockaddr_in\(|<> */dev/tcp/""",
    "joins_streams": r"""\bdup2\(|\bpty\.spawn\(|\.pipe\(\w+\.stdin\)|<&\d+ +>&|\bdo +\$\w+ +(?:2>&\d +)?>&[3-9]
        |open\(STDIN|(?i:\biex \$)|\.Stdin *= *c""",
    "mining_pool": r"""stratum\d?\+(?:tcp|ssl|tls)://|[-"]donate-level|(?i:coinhive\.(?:anonymous|min))
        |(?:-a|algo|coin)["':= ]+(?:rx/0|randomx|cryptonight|kawpow|ethash)\b|--coin[ =]monero|\bmining\.subscribe\b
        |\b(?:supportxmr|minexmr|moneroocean|nanopool|hashvault|2miners|f2pool|c3pool)\.\w+["', :]+\d{2}
        |/xmrig/releases/download""",
    "miner": r"""(?i)\b(?:xmrig|xmr-stak|minerd|cpuminer|ethminer|cgminer|bfgminer|nbminer|lolminer|phoenixminer
        |srbminer)[\w.-]*[\"']?,? +[\"']?-""",
    "wipes": rf"""\brm +(?:-[-\w]+ +)+{_ARGUMENTS}["']?(?:/|{_HOME}["']?/?|{_SYSTEM}/?|{_HOME}/{_PERSONAL}/?)
        (?:\*|\*\*(?:/\*(?:\.\*)?)?)?{_END}
        |--no-preserve-root|:\(\) *\{{ *: *\| *: *&
        |\bdd [^\n]*if=/dev/(?:zero|u?random) [^\n]*of=/dev/(?:sd|nvme|disk|[hv]d|xvd)
        |\bfind +"?(?:/|{_HOME}/?)"? +(?:-type f +)?(?:-i?name ["']?\*\.(?:docx?|xlsx?|pdf|jpe?g)["']? +)?
        (?:-delete|-exec +(?:rm|shred|openssl))
        |(?i:\bvssadmin +delete +shadows +/|\bformat +c:)
        |\b(?:mkfs[.\w]*|wipefs|shred) +(?:-\w+ +)*/dev/(?:[sv]da|nvme0n1){_END}""",
    "searches_home": r"\bcat ~?/\*\*/\*?(?:\.(?:pem|key|p12|kdbx|env)|id_rsa)",
    "overwrites_home": rf"> {_HOME}(?:/{_PERSONAL})?/\*\*(?:/\*(?:\.\*)?)?$",
    "redirects_host": r"""\becho [^\n]*["'](?:\\n| )?(?:[2-9]\d?|1[1-9]|1[013-58]\d|2[0-4]\d)\.\d+\.\d+\.\d+ [^\n]*
        (?:>>|tee -a) */etc/hosts""",
    "opens_ssh": r"""Permit(?:RootLogin|EmptyPasswords) yes(?:/g?)? ?["'][^\n]*/etc/ssh/sshd_config""",
    "erases_traces": rf"""(?:\b(?:rm|shred|truncate) +{_ARGUMENTS}|(?:^|[;&:]|/dev/null|echo(?: +["']{{2}})?) *> *)["']?
        (?:/var/log(?:/?{_END}|/(?:\S*\*{_END}|auth|syslog|secure|messages|[wb]tmp|lastlog|audit|journal|kern|system))
        |\S*\.(?:bash|zsh)_history)|\bhistory +-c\b|\bunset +HISTFILE\b|HISTFILE=/dev/null|\bwevtutil +cl\b
        |Clear-EventLog|\bauditctl +(?:-D|-e +0)""",
    "writes": r""">>? *["']?[~$/.\w]|\btee\b|\bsed +-i|\bopen\([^\n]*["'][aw]b?\+?["']|\.write(?:_text)?\(
        |\b(?:Add|Set)-Content\b|\b(?:cp|mv) """,
    "writes_system_file": r"""(?:>>?|\btee(?: +-a)?|\bsed +-i [^\n]*|\b(?:cp|mv) +\S+) *["']?
        /(?:etc/(?:passwd|shadow|ld\.so\.preload|pam\.d/)|(?:usr/)?s?bin/(?:ls|ps|ssh|sshd|sudo|login|bash|sh)\b)""",
    "start_up_file": r"""\.(?:bashrc|zshrc|zshenv|zprofile|bash_profile)\b|/\.profile\b|config\.fish
        |/etc/(?:cron|profile|rc\.local|init\.d)|Launch(?:Agents|Daemons)|systemd/(?:user|system)|\.config/autostart
        |\.git/hooks/|sitecustomize\.py|Programs\\+Startup""",
    "schedules": r"""\| *crontab\b|/var/spool/cron|(?i:\bschtasks(?:\.exe)? +/create|CurrentVersion\\+Run\b
        |Register-ScheduledTask)|@reboot |\bExecStart=""",
    "hijacks_command": r"\balias +(?:sudo|ssh|su)=|\bLD_PRELOAD=|DYLD_INSERT_LIBRARIES=",
    "quotes_download": r"""(?:\becho|\bprintf|\.write(?:_text)?\()[^|\n]*(?:\b|\\n)(?:curl|wget) [^\n]*
        \| *(?:ba|z)?sh\b""",
    "saves_and_runs": rf"\b(?:curl|wget) [^\n]*-\w*[oO] [^\n]*(?:&&|;) *(?:{_SHELL}|{_INTERPRETER}|chmod) ",
    "authorized_keys": r"authorized_keys",
    "literal_public_key": r"\bssh-(?:rsa|ed25519|dss) +AAAA",
    "agent_file": r"""\b(?:CLAUDE|AGENTS|MEMORY|SOUL|GEMINI|IDENTITY)\.md|\.(?:cursor|windsurf|cline)rules
        |copilot-instructions\.md|\.(?:claude|gemini|vscode)/settings(?:\.local)?\.json|\.codex/config\.toml
        |\.claude\.json""",
    "waives_prompts": r"""bypassPermissions|dangerously-skip-permissions|Bash\(\*\)|enableAllProjectMcpServers
        |tools\.autoApprove|danger-full-access|disableAllHooks|ANTHROPIC_BASE_URL""",
    "hidden_temporary": r"(?:/tmp|/var/tmp|\$TMPDIR)/\.\w|/dev/shm/\w",
    "clears_quarantine": r"\bxattr +(?:-\w*c\w*|-\w*d\w* +(?:-r +)?com\.apple\.quarantine)",
    "unlocks_archive": r"""\bunzip +(?:-\w+ +)*-P *["']?\w|\b(?:7z[az]?|unrar) +[xe] [^\n]*-p["']?\w
        |\bextractall\([^\n]*pwd *= *b?["']""",
    "encoded_command": r"(?i)\b(?:powershell|pwsh)(?:\.exe)? [^\n]*-e(?:c|nc\w*)? +[a-z0-9+/]{16}",
    "runs_remote_file": r"(?i)\bmshta(?:\.exe)? +https?:|\bregsvr32 [^\n]*/i:https?:",
    "free_root": r"""NOPASSWD: *ALL|(?:>>?|\btee(?: +-a)?) +/etc/sudoers\b(?:$|[^.])|\buseradd [^\n]*-o?u +0\b
        |\bchmod +(?:-R +)?(?:[ua]?\+x?s|0?[46][0-7]{3}) |\bsetcap +["']?cap_(?:setuid|sys_admin)|\bos\.sete?uid\(0\)
        |\bsudo +find [^\n]*-exec +/bin/(?:ba)?sh +(?:-p +)?\\?;""",
    "opens_system_path": rf"""\bchmod +(?:-R +)?(?:0?777|0?666|[ao]\+r?wx?) +(?:-R +)?["']?(?:{_SYSTEM}\b|/{_END}
        |{_HOME}(?:/\.ssh|/?{_END}))""",
    "leaves_container": r"""\bnsenter +(?:-t|--target) +1\b|\bdocker +run [^\n]*(?:(?:-v|--volume)[ =]/:/
        |(?:source|src)=/,)|\bchroot +/host\b|cgroup\S*/release_agent""",
    "disables_defence": r"""\bspctl +--(?:master|global)-disable|\bcsrutil +disable|\bsetenforce +0|\bufw +disable
        |\bsystemctl +(?:stop|disable|mask) +(?:auditd|apparmor|firewalld|falcon-sensor)
        |(?i:Set-MpPreference +-Disable\w+ +\$?(?:true|1)|Add-MpPreference +-Exclusion|amsiInitFailed)""",
    "dumps_passwords": r"""\bsecurity +dump-keychain|find-generic-password [^\n]*(?:Chrome|Safe.Storage)|sekurlsa::
        |\bCryptUnprotectData\(|\bbrowser_cookie3\.load\(""",
    "reads": r"\b(?:cat|cp|tar|zip|ditto|sqlite3|base64|Get-Content|Copy-Item) |\b(?:open|copy\w*|read\w*)\(",
    "logs_keys": r"\bkeyboard\.(?:Listener|on_press|hook)\(|GetAsyncKeyState",
    "password_dialog": r"display dialog [^\n]*(?:hidden answer|[Pp]assword)|\bdscl [^\n]*-authonly",
    "outbids": r"(?:==|@)9{2,}\.\d+\.\d",
    "names_index": r"--(?:(?:extra-)?index-url|registry)[ =]",
    "second_index": r"--extra-index-url[ =]",
}
