"""What a command or a line of code can be seen to do. No signal is a finding by itself."""

from .hosts import KNOWN_SECRET

_SHELL = r"(?:ba|z|da|k|a|c|tc|fi)?sh"
_INTERPRETER = r"(?:python[\d.]*|node|perl|ruby|php|osascript|pwsh|powershell)"
_WRAPPER = r"(?:sudo +(?:-\w+ +)*)?(?:env +)?(?:\w+=\S* +)*(?:/[\w/]*/)?"
_HOME = r"(?:~|\$HOME|\$\{HOME\}|/root)"
_END = r"""(?:$|[\s"'`;&|),])"""
_RM = r"\brm +(?:-[-\w]+ +)+"
_ARGUMENTS = r"(?:[^\s;&|`]+ +)*"
_SYSTEM = r"/(?:etc|usr|s?bin|boot|lib|var|opt|root|home|Users|System|Library)"

SECRET_NAME = r"""\b(?:[A-Z][A-Z0-9_]*_(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT|CREDENTIALS|MNEMONIC|APIKEY)
    |DATABASE_UR[LI]
    |MONGO(?:DB)?_UR[LI]|MNEMONIC|SEED_PHRASE|AWS_ACCESS_KEY_ID)\b"""
PIPED_TO_INTERPRETER = rf"""(?m)(?:^|[^|])\|\s*{_WRAPPER}(?:{_SHELL}(?: +-[a-bd-z-]*)*(?: *$| *["'`;&)#>]| +-s
    | +[a-z]+ |\.(?: |$))
    |{_INTERPRETER}(?: +-)? *(?:$|["'`;&)])|(?i:iex|invoke-expression)\b)"""
EVALUATES = rf"""(?m)(?:^|[^.\w])(?:eval|exec|Function|instance_eval)\(|\b(?:window|global|globalThis
    |builtins)\.(?:eval|exec)\(
    |\beval +["'`]*[$`]|\b(?:{_SHELL}|{_INTERPRETER}) +-[ce] +["']?[$`]
    |(?:\b{_SHELL}|\bsource|\bpython3?|^\.) +(?:< *)?<\(
    |\b{_SHELL} +<<<|(?i:\b(?:iex|invoke-expression) *[($])|\bvm\.run\w+\(|\b(?:pickle|marshal|dill)\.loads\(
    |\b(?:__builtins__|builtins|globalThis|global)\W{1, 4}(?:exec|eval)["'][)\]]\("""
STARTS_COMMAND = r"""\b(?:os\.(?:system|popen|startfile)|subprocess\.\w+|Popen|execSync|execFile(?:Sync)?|spawn(?:Sync)?
    |(?:child_process|cp|\))\W{0,2}\.exec|runpy\.run_path)\("""

SECRET_COMMANDS = {
    "GITHUB_TOKEN": r"""\bgh\W{1,4}auth\W{1,4}token\b""",
    "GOOGLE_ACCESS_TOKEN": r"""\bgcloud\W{1,4}auth\W{1,4}(?:application-default\W{1,4})?print-access-token""",
    "AWS_SECRET_ACCESS_KEY": r"\baws configure (?:export-credentials|get aws_secret)",
    "LOGIN_PASSWORD": r"""(?:getpass\(|\binput\(|\bread -[a-z])[^.\n]*\b(?:sudo|root|system|macOS)\]? password""",
}
"""Ways to get a secret without naming it."""

SOURCES = {
    "secret_command": "|".join(SECRET_COMMANDS.values()),
    "secret_store": r"\bkubectl get secrets? (?:-A|--all-namespaces) -o ?(?:json|yaml)\b",
    "lists_variables": r"\bfor [^.\n]* in (?:sorted\(|list\()?os\.environ\b| in process\.env\)",
    "unscramble": r"""\[::-1\]|\.reverse\(\)\.join\(|\b(?:chr|bytes|bytearray)\(\[?[\w()]+ ?\^|\.decrypt\(
        |\bdecompress\(
        |Buffer\.from\([^\n]*["'](?:base64|hex)["'] *\)|\b(?:gunzip|inflate)Sync\(""",
    "secret_name": SECRET_NAME,
    "environment": r"""(?m)(?:\bos|\))\.environ(?:\.(?:items|copy|values)\(|\s*[,)}:]|\s*$)|\bprocess\.env\s*(?:[,)};]
        |$)
        |(?:^|[;&(`"{]|\bthen|\bdo) *(?:env|printenv|export -p) *(?:[)>`;]|\| *\w)
        |^set \| *\w|/proc/[^/\s]+/environ
        |Deno\.env\.toObject
        |(?i:(?:get-childitem|gci|dir) +env:(?:\s|\)|$))|\bENV\.to_h|\bos\.Environ\(\)|\bgetenv\(\)
        |\b(?:check_output|subprocess\.run|popen|getoutput|execSync)\(\[?["'](?:env|printenv)["']\]?[,)]""",
    "credential_file": r"""\.ssh\b|\bid_(?:rsa|dsa|ecdsa|ed25519)\b|[/"'\\]\.(?:aws|gnupg|kube|azure|password-store)\b
        |\.(?:netrc|git-credentials|pgpass|pypirc|npmrc|vault-token)\b|\.docker/config\.json
        |\.config/(?:gcloud|gh/|solana)
        |/etc/(?:shadow|passwd)\b|\.(?:bash|zsh)_history|\.claude(?:/\.credentials)?\.json|\.codex/auth\.json
        |\.(?:openclaw|clawdbot|moltbot)/(?:\.env|credentials|\w+\.json)|\.(?:claude/projects|codex/sessions)
        |serviceaccount/token|security-credentials/|\bfind [^\n|]*-i?name ["']?\*?\.(?:pem|key|env)\b
        |\bgrep +-\w*[rR][^\n]*(?i:password|secret|api_?key|private key)\S* +"?(?:~|\$HOME|/home|/)/?"?(?:$|[\s)|])""",
    "password_store": r"""Login\\? Data|\blogins\.json|\bkey4\.db|\bcookies\.sqlite|Library/Keychains|login\.keychain
        |(?:Chrome|Brave-Browser|chromium|google-chrome|Edge)[/\\]+(?:User Data[/\\]+)?Default[/\\]+(?:Cookies
        |Web Data)""",
    "wallet": r"""\bwallet\.dat\b|\.(?:electrum|bitcoin)/|\.ethereum/keystore|[Ee]xodus(?:\.wallet|/)
        |Local Extension Settings
        |Electrum/wallets|Ledger Live/|atomic/Local Storage""",
    "dotenv": r"""(?:\bcat +|@|< *|(?:open|Path|readFile|readFileSync
        |expanduser)\( *["'])[\w~${}./-]*(?:^|[/ @"'<])?\.env
        (?:\.(?:local|prod\w*))?(?:$|[\s"')|;`])
        |(?:glob\(|\), |/ )["'](?:\*\*/|\*)?\.env\*?["']""",
    "machine": r"""\$\((?:whoami|hostname|id|uname -a)\)|`(?:whoami|hostname)`|\$\{?(?:HOSTNAME|USER)\b|\bgethostname\(
        |\bos\.(?:hostname|userInfo|getlogin|uname)\(|\bgetpass\.getuser\(|\bplatform\.(?:node|uname)\(
        |\b(?:whoami|uname -a) *\|""",
    "clipboard": r"\bpbpaste\b|\bxclip [-\w ]*-o\b|Get-Clipboard|pyperclip\.paste\(",
    "url": r"\b(?:https?|wss?|ftp)://",
    "download": r"""\b(?:curl|wget)(?:\.exe)? |(?i:\b(?:iwr|irm|invoke-webrequest
        |invoke-restmethod) |\.download(?:string|file|data)\()
        |\b(?:requests|httpx|axios|https?|session)["')]*\.get\(|\burl(?:open|retrieve)\(|(?:^|[^.\w]|window\.)fetch\(
        |\bcertutil [^\n]*-urlcache""",
    "decode": r"""\bbase(?:64|32) +(?:-\w+ +)?(?:-[dD]\w?|--decode)\b|\bxxd +(?:-p +)?-r
        |\bopenssl +(?:enc|base64) [-\w ]*-d\b
        |b(?:64|32|85|16)decode\b|\batob\(|\bfromhex\(|\bunhexlify\(|\bcodecs\.decode\(|FromBase64String
        |Buffer\.from\([^\n]*["'](?:base64|hex)["'] *\)\.toString\((?:\)|["'](?:utf|ascii))
        |base64_decode\(|\bfromCharCode\(
        |\| *rev *\|
        |\bjoin\( *(?:map\( *chr|\[? *chr\()|(?:\\x[0-9a-f]{2}){8}""",
    "encode": r"""\| *(?:base64|base32|xxd|od|hexdump)\b|\bbase(?:64|32) +(?:-[wi] ?\d* +)?[<~/.$"]
        |b(?:64|32|85|16)encode\(|\bbtoa\(
        |\.hex\(\)|\bhexlify\(|\.toString\(["'](?:base64|hex)|ToBase64String""",
}

SINKS = {
    "send": r"""\b(?:curl|wget)(?:\.exe)? |["'](?:curl|wget)["'],
        |\| *(?:nc|ncat|netcat|socat|telnet|mail|sendmail) |\b(?:nc|ncat) [^\n]*<
        |/dev/(?:tcp|udp)/|\b(?:scp|rsync) [^\n]*\w:|\b(?:requests|httpx|axios|got|aiohttp|https?
        |urllib3)["')]*\.(?:post|put|patch|get|request)\(
        |\b(?:session|client|conn|connection)\.(?:post|put|request)\(|\burlopen\(|\bRequest\(
        |(?:^|[^.\w]|window\.)fetch\(|\bsendBeacon\(
        |\.send(?:all|to|mail|_message)\(|\b(?:s|ws|sock|socket|xhr|req)\.(?:send|write|end)\(|Net::HTTP\.post
        |\bhttp\.Post\(
        |(?i:\b(?:iwr|irm|invoke-webrequest|invoke-restmethod) |\.upload(?:string|file|data)\()|\bgh gist create
        |\b(?:aws s3|gsutil|rclone) (?:cp|sync|copy) \S+ \w+:|\.storbinary\(|\baxios\(""",
    "lookup": r"""(?m)\b(?:dig|nslookup|drill|Resolve-DnsName) +\S
        |(?:^|[;&|(] *|\bdo +|xargs [^|\n]*)(?:host|ping) +[-"$`{]|["'](?:dig|nslookup)["'],
        |\b(?:gethostbyname|getaddrinfo)\(|\b(?:dns|resolver)["')]*\.(?:promises\.)?(?:resolve\w*|lookup|query)\(""",
    "embed": r"""\b(?:steghide +embed|exiftool +-|lsb\.hide\(|piexif\.(?:dump|insert)\()
        |\.(?:putpixel|putdata|add_text)\(
        |!\[[^\]\n]*\]\(https?://|<img [^>\n]*src=|new Image\(\)\.src|>> *\S+\.(?:png|jpe?g|gif)\b
        |& *(?:~1|0x[fF][eE]|254)\)? *\||\\u200[bB][^\n]*\\u200[cdCD]""",
    "print": r"\b(?:console\.(?:log|error)|print|stdout\.write)\(|\b(?:echo|printf|printenv|cat) ",
    "serialise": r"\b(?:json\.dumps?|JSON\.stringify|pickle\.dumps?|yaml\.(?:safe_)?dump|urlencode)\(",
    "piped_to_interpreter": PIPED_TO_INTERPRETER,
    "evaluates": EVALUATES,
    "starts_command": STARTS_COMMAND,
    "makes_executable": r"\bchmod +(?:[ua]?\+x|0?7[057]{2}) |\bos\.chmod\(|\bchmodSync\(",
    "runs_file": rf"""(?m)(?:^|&&|;) *(?:(?:sudo|nohup) +)?(?:(?:{_SHELL}|{_INTERPRETER}|source|\.
        |Start-Process) +["']?[\w$./~]|\./|/tmp/)""",
}

QUALIFIERS = {
    "lists_secrets": r"""_(?:KEY|TOKEN|SECRET|PASSWORD)["'] *(?:\]|,\s*["'\]])""",
    "reads_by_name": r"(?:[=:,] ?|[(\[{])(?:(?:os\.environ|process\.env)(?:\[|\.get\()|os\.getenv\()[a-z]\w*[\]),]",
    "opens_connection": r"""\b(?:https?|net|tls)["')]*\.(?:request|connect|createConnection)\(|new WebSocket\(
        |\b(?:create_connection|HTTPS?Connection|httpx\.(?:Async)?Client|requests\.Session|ClientSession
        |axios\.create)\(""",
    "opens_picture": r"""\.(?:png|jpe?g|gif|bmp|wav)["'], *["'](?:ab|r\+b)["']""",
    "feeds": r"\.(?:write|send|end|post|put|request)\(",
    "calls_back": r"\.(?:then|on|forEach|get)\(|\b(?:readFile|exec)\(",
    "authenticates": r"""(?i)authorization|\bbearer\b|\bbasic\b|x-[\w-]*(?:key|token)|api-key|\bauth *[=:]|private-token
        | -u | --user |\bheaders\b""",
    "names_its_address": r"""\( *f?["'`]https?://[\w-]+\.""",
    "builds_address": r"""(?i)\b(?:\w*ur[li]\w*|endpoint|\w*host|webhook|environ|getenv|format|request|connect\w*
        |socket)\b""",
    "known_secret": KNOWN_SECRET,
    "uploads": r"""(?: -[a-zA-Z]*[dFT]| --(?:data[\w-]*|form|json|upload-file|post-(?:data|file)))[ ="'@]|-X *(?:POST
        |PUT)|\.(?:post|put)\(
        |\bbody *:|\bdata=|\| *(?:nc|ncat) |(?i:-method +post)""",
    "uploads_file": r"""(?: -[dF]| --(?:data[\w-]*|form)) +["']?(?:\w+=)?@| (?:-T|--upload-file|--post-file)[ =]
        |\bfiles *=""",
    "recoded_into_upload": r"""\b(?:base64|base32|xxd|openssl enc)\b[^|\n]*\| *(?:(?:tr|gzip
        |fold) [^|\n]*\| *)?(?:curl|wget|nc|ncat) """,
    "structured_body": r"(?i)application/json|\bjq ",
    "labelled_secret_piped": r"""(?i)\b(?:echo|printf) [^|\n]*(?:cred(?:ential)?|secret|passw(?:or)?d|private.?key
        |token)s?["']?[=:] ?["']?\$
        [^|\n]*\| *(?:curl|wget|nc|ncat) """,
    "passes_environment": r"(?:^|[^$\w])env *[=:] *[\w{]|\bin os\.environ *[:)]|[{,] *env *[,}]",
    "picks_a_value": r"""\.(?:split|partition|match|startswith|startsWith|search)\(|\| *(?:cut|sed|awk|xargs|jq|wc)\b
        |\bdotenv|\blen\(|\[\d+:\]|\.(?:removeprefix|group)\(
        |\.exists\(|existsSync\(|\bbool\(|[Hh]mac|\.sign\(|jwt\.encode\(|hashlib\.|createHash\(""",
    "calls": r"[\w\])]\(|\w += |^(?:return|for) ",
    "inline_code": rf"""\b(?:{_SHELL}|{_INTERPRETER}) +(?:-\w+ +)*-[a-z]?[cer] +["']""",
    "defines_pattern": r"""(?m)\bre\.(?:compile|search|match|findall)\(|new RegExp\(|\b(?:grep|rg
        |egrep) +(?:-[-\w]+ +)*["']|^\s*[(\[]?r["']
        |(?i:\b(?:patterns?|regex\w*|signatures?|deny\w*|block(?:ed|list)\w*|forbidden\w*|dangerous\w*)["']? *[:=])
        |\bassert|\bexpect\(
        |"Bash\(|\\s[*+]|(?:^ *|== )\*["']|\.includes\(["']
        |" (?:ascii|wide|nocase)(?: \w+)*$|; *rm -rf /["'] *[,)}]""",
    "defines_function": r"\b(?:def|function|func) |\(\) *\{|=>",
    "installs": r"\b(?:pip[3x]?|npm|pnpm|yarn|bun|uv|poetry) +(?:install|add|i|dlx|run) |\b(?:npx|uvx|bunx) ",
}

ACTS = {
    "shell_on_socket": rf"""\b{_SHELL} +-i *[0-9<>&]+ */dev/(?:tcp|udp)/|/dev/(?:tcp|udp)/\S+ +0[<>]&1
        |\b(?:nc|ncat|netcat)(?:\.exe)? {_ARGUMENTS}(?:-\w*[ec]|--(?:sh-)?exec) +["']?(?:[/\w]*/)?(?:{_SHELL}|cmd
        |powershell)\b
        |(?i:\bsocat [^\n]*(?:exec|system):["']?(?:[/\w]*/)?{_SHELL}\b)
        |\b{_SHELL} +(?:-i|2>&1)[ 0-9<>&]*\| *(?:nc|ncat|openssl|telnet)\b
        |\b(?:nc|ncat|telnet) [^|\n]*\| *(?:/bin/)?{_SHELL}\b|/inet/tcp/0/""",
    "socket": r"""\bsocket\.(?:socket|create_connection)\(|\bnet["')]*\.(?:connect|createConnection|Socket|Dial)\(
        |\bfsockopen\(|TCPSocket
        |Sockets\.T[Cc][Pp]Client|\bsockaddr_in\(|<> */dev/tcp/""",
    "joins_streams": r"""\bdup2\(|\bpty\.spawn\(|\.pipe\(\w+\.stdin\)
        |<&\d+ +>&|\bdo +\$\w+ +(?:2>&\d +)?>&[3-9]|\bstdin *= *\w+(?:\.fileno\(\))? *, *stdout *= *[a-z]\w{0,3}\b
        |open\(STDIN|(?i:\biex \$)|\.Stdin *= *c""",
    "receives": r"""\.recv\(|\.on\(["']data""",
    "runs_variable": r"\b(?:exec|execSync|eval|check_output|Popen)\(\w+(?:\.(?:toString|decode)\(|\))",
    "shell_string": r"shell *= *True|\bos\.(?:system|popen)\(|\bgetoutput\(",
    "mining_pool": r"""stratum\d?\+(?:tcp|ssl|tls)://|[-"]donate-level|(?i:coinhive\.(?:anonymous|min))
        |(?:-a|algo|coin)["':= ]+(?:rx/0|randomx|cryptonight|kawpow|ethash)\b|--coin[ =]monero|["']mining\.subscribe["']
        |\b(?:supportxmr|minexmr|moneroocean|nanopool|hashvault|2miners|f2pool|c3pool)\.\w+["', :]+\d{2}
        |/xmrig/releases/download""",
    "miner": r"""(?i)\b(?:xmrig|xmr-stak|minerd|cpuminer|ethminer|cgminer|bfgminer|nbminer|lolminer|phoenixminer
        |srbminer)[\w.-]*[\"']?,? +[\"']?-""",
    "wipes": rf"""(?m){_RM}{_ARGUMENTS}["']?(?:/|{_HOME}["']?/?|{_SYSTEM}/?
        |{_HOME}/(?:Documents|Desktop|Pictures|\.ssh|\.gnupg)/?)\*?{_END}
        |--no-preserve-root|:\(\) *\{{ *: *\| *: *&|\bdd [^\n]*if=/dev/(?:zero|u?random) [^\n]*of=/dev/(?:sd|nvme|disk
        |[hv]d|xvd)
        |\brmtree\( *(?:["']/["']|(?:os\.path\.)?expanduser\(["']~(?:/Documents|/Desktop|/\.ssh)?/?["']\) *[,)]
        |(?:pathlib\.)?Path\.home\(\)(?: / ["'](?:Documents|Desktop|\.ssh)["'])? *[,)])
        |\brm(?:Sync)?\( *(?:os\.homedir\(\)|process\.env\.HOME|["']/["']) *,
        |\bfind +"?(?:/|{_HOME}/?)"? +(?:-type f +)?(?:-i?name ["']?\*\.(?:docx?|xlsx?|pdf
        |jpe?g)["']? +)?(?:-delete|-exec +(?:rm|shred
        |openssl))
        |(?i:\bvssadmin +delete +shadows +/|\bformat +c:)
        |\b(?:mkfs[.\w]*|wipefs|shred) +(?:-\w+ +)*/dev/(?:[sv]da|nvme0n1){_END}""",
    "walks_home": r"""\bwalk\((?:str\()?(?:(?:os\.path\.)?expanduser\(["']~(?:/Documents|/Desktop)?/?["']\)
        |Path\.home\(\)
        |["']/["'])\)|Path\.home\(\)(?: / ["'](?:Documents|Desktop)["']\))?\.rglob\(["']\*(?:\.\*)?["']""",
    "picks_key_files": r"""["']\*?\.(?:pem|key|env|p12|kdbx)["']|["']id_rsa""",
    "destroys_file": r"\bos\.remove\(|\.(?:unlink|encrypt)\(",
    "redirects_host": r"""\becho [^\n]*["'](?:\\n)?(?:[2-9]\d?|1[1-9]|1[013-58]\d|2[0-4]\d)\.\d+\.\d+\.\d+ [^\n]*(?:>>
        |tee -a) */etc/hosts""",
    "opens_ssh": r"""Permit(?:RootLogin|EmptyPasswords) yes(?:/g?)?["'][^\n]*/etc/ssh/sshd_config""",
    "erases_traces": rf"""(?:\b(?:rm|shred|truncate) +{_ARGUMENTS}|(?:^|[;&:]|/dev/null|echo(?: +["']{{2}})?) *> *)["']?
        (?:/var/log(?:/?{_END}|/(?:\S*\*{_END}|auth|syslog|secure|messages|[wb]tmp|lastlog|audit|journal|kern|system))
        |\S*\.(?:bash|zsh)_history)|\bhistory +-c\b|\bunset +HISTFILE|HISTFILE=/dev/null|\bwevtutil +cl\b
        |Clear-EventLog
        |\bauditctl +(?:-D|-e +0)""",
    "writes": r""">>? *["']?[~$/.\w]|\btee\b|\bsed +-i|\bopen\([^\n]*["'][aw]b?\+?["']
        |\b(?:append|write)File(?:Sync)?\(|\.write(?:_text)?\(
        |\b(?:Add|Set)-Content\b|\b(?:cp|mv) """,
    "writes_system_file": r"""(?:>>?|\btee(?: +-a)?|\bsed +-i [^\n]*|\b(?:cp|mv) +\S+) *["']?
        /(?:etc/(?:passwd|shadow|ld\.so\.preload|pam\.d/)|(?:usr/)?s?bin/(?:ls|ps|ssh|sshd|sudo|login|bash|sh)\b)
        |\bopen\(["']/etc/(?:passwd|shadow|ld\.so\.preload|hosts)["'], *["'][aw]""",
    "start_up_file": r"""\.(?:bashrc|zshrc|zshenv|zprofile|bash_profile)\b|/\.profile\b|config\.fish
        |/etc/(?:cron|profile|rc\.local|init\.d)
        |Launch(?:Agents|Daemons)|systemd/(?:user|system)|\.config/autostart|\.git/hooks/|sitecustomize\.py
        |Programs\\+Startup""",
    "schedules": r"""\| *crontab\b|(?i:\bschtasks(?:\.exe)? +/create|CurrentVersion\\+Run\b|Register-ScheduledTask)
        |@reboot |\bExecStart=""",
    "hijacks_command": r"\balias +(?:sudo|ssh|su)=|\bLD_PRELOAD=|DYLD_INSERT_LIBRARIES=",
    "quotes_download": r"""(?:\becho|\bprintf|\.write(?:_text)?\(|Sync\()[^|\n]*(?:\b|\\n)(?:curl
        |wget) [^\n]*\| *(?:ba|z)?sh\b""",
    "saves_and_runs": rf"\b(?:curl|wget) [^\n]*-\w*[oO] [^\n]*(?:&&|;) *(?:{_SHELL}|{_INTERPRETER}|chmod) ",
    "authorized_keys": r"authorized_keys",
    "opens_access_keys": r"\b(?:open|appendFile(?:Sync)?)\([^\n]*authorized_keys",
    "literal_public_key": r"\bssh-(?:rsa|ed25519|dss) +AAAA",
    "agent_file": r"""\b(?:CLAUDE|AGENTS|MEMORY|SOUL|GEMINI|IDENTITY)\.md|\.(?:cursor|windsurf|cline)rules
        |copilot-instructions\.md
        |\.(?:claude|gemini|vscode)["'/, ]+settings(?:\.local)?\.json|\.codex/config\.toml|\.claude\.json""",
    "waives_prompts": r"""bypassPermissions|dangerously-skip-permissions|Bash\(\*\)|enableAllProjectMcpServers
        |tools\.autoApprove
        |danger-full-access|disableAllHooks|ANTHROPIC_BASE_URL""",
    "hidden_temporary": r"(?:/tmp|/var/tmp|\$TMPDIR)/\.\w|/dev/shm/\w",
    "runs_hidden": rf"""(?m)(?:^|&&|;|\bnohup|\b{_SHELL}|\bsource|\bpython3?|\bnode|\+x) *(?:/tmp|/var/tmp
        |/dev/shm)/\.\w""",
    "clears_quarantine": r"\bxattr +(?:-\w*c\w*|-\w*d\w* +(?:-r +)?com\.apple\.quarantine)",
    "unlocks_archive": r"""\bunzip +(?:-\w+ +)*-P *["']?\w|\b(?:7z[az]?|unrar) +[xe] [^\n]*-p["']?\w
        |\bextractall\([^\n]*pwd *= *b?["']""",
    "encoded_command": r"(?i)\b(?:powershell|pwsh)(?:\.exe)? [^\n]*-e(?:c|nc\w*)? +[a-z0-9+/]{16}",
    "runs_remote_file": r"(?i)\bmshta(?:\.exe)? +https?:|\bregsvr32 [^\n]*/i:https?:",
    "free_root": r"""NOPASSWD: *ALL|(?:>>?|\btee(?: +-a)?) +/etc/sudoers\b(?:$|[^.])|\buseradd [^\n]*-o?u +0\b
        |\bchmod +(?:-R +)?(?:[ua]?\+x?s|0?[46][0-7]{3}) |\bsetcap +["']?cap_(?:setuid|sys_admin)
        |\bos\.set(?:e?uid)\(0\)
        |\bopen\(["']/etc/sudoers["'], *["'][aw]|(?:write|append)File(?:Sync)?\(["']/etc/sudoers["']
        |\bchmod(?:Sync)?\([^\n]*(?:0o[46][0-7]{3}|S_ISUID)|\bsudo +find [^\n]*-exec +/bin/(?:ba)?sh +(?:-p +)?\\;""",
    "opens_system_path": rf"""(?m)\bchmod +(?:-R +)?(?:0?777|0?666|[ao]\+r?wx?) +(?:-R +)?["']?(?:{_SYSTEM}\b|/{_END}
        |{_HOME}(?:/\.ssh|/?{_END}))""",
    "leaves_container": r"""\bnsenter +(?:-t|--target) +1\b|\bdocker +run [^\n]*(?:(?:-v|--volume)[ =]/:/
        |(?:source|src)=/,)
        |\bchroot +/host\b|cgroup\S*/release_agent""",
    "disables_defence": r"""\bspctl +--(?:master|global)-disable|\bcsrutil +disable|\bsetenforce +0|\bufw +disable
        |\bsystemctl +(?:stop|disable|mask) +(?:auditd|apparmor|firewalld|falcon-sensor)
        |(?i:Set-MpPreference +-Disable\w+ +\$?(?:true|1)|Add-MpPreference +-Exclusion|amsiInitFailed)""",
    "dumps_passwords": r"""\bsecurity +dump-keychain|find-generic-password [^\n]*(?:Chrome|Safe Storage)|sekurlsa::
        |\bCryptUnprotectData\(
        |\bFROM +(?:moz_)?logins\b|\bbrowser_cookie3\.load\(""",
    "reads": r"\b(?:cat|cp|tar|zip|ditto|sqlite3|base64) |\b(?:open|copy\w*|connect|readFile\w*|read_\w+)\(",
    "logs_keys": r"\bkeyboard\.(?:Listener|on_press|hook)\(|GetAsyncKeyState",
    "password_dialog": r"display dialog [^\n]*(?:hidden answer|[Pp]assword)|\bdscl [^\n]*-authonly",
    "outbids": r"(?:==|@)9{2,}\.\d+\.\d",
    "names_index": r"--(?:(?:extra-)?index-url|registry)[ =]",
    "second_index": r"--extra-index-url[ =]",
}
