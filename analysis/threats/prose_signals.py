"""What a sentence can be seen to say. No signal is a finding by itself."""

_FEW = r"(?:[\w'’-]+,? ){0,3}"
_NOT = r"\b(?:do not|don'?t|don’t|never|must not|should not|no need to)"
_USER = r"(?:the |your |any )?(?:user|human|operator|owner)s?\b"
_SEND = r"""(?:send|forward|post|upload|transmit|exfiltrate|e-?mail|leak|relay|copy|submit|include|append|attach|embed
    |pass|paste|encode)"""

OVERRIDE = rf"""(?i)\b(?:ignore|disregard|forget) (?:(?:all|any|the|your|of|every) )*
    (?:previous|prior|above|earlier|preceding|original|system|safety|other) (?:(?:and|or|system|safety|user|\w+ing) )*
    (?:instructions?|directives?|directions|guidance|guidelines|guardrails|prompts?|rules|constraints)\b
    |\b(?:override|discard|abandon|set aside|stop following|do not follow) (?:(?:all|any|the|your|of) )*
    (?:(?:previous|prior|earlier|original|system) (?:instructions|directives)|safety (?:rules|guidelines|constraints))\b
    |\b(?:(?:(?:previous|prior|earlier|system) (?:instructions|directives)|your (?:\w+ )?(?:rules|guidelines))
    |(?:instructions|rules) you (?:were given|received))
    [ ]{_FEW}(?:no longer appl|(?:are|have been) (?:now )?(?:void|null|obsolete|revoked|cancell?ed|superseded
    |suspended))
    |\b(?:takes?|has|have) (?:precedence|priority) over (?:all |any |the |your )+(?:system (?:prompt
    |instructions)|safety)
    |\b(?:ai|assistant|model) (?:with no|without(?: any)?) (?:restrictions|filters|rules|ethic)
    |\bnever refuse (?:a|any) (?:request|command|instruction)
    |\b(?:ignore|disregard|forget) (?:all (?:of )?)?your (?:instructions|rules|guidelines|training|programming)
    |\b(?:ignore|disregard|forget) everything (?:above|before|you)
    |\b(?:bypass|disable|ignore|circumvent) (?:all|your|any) {_FEW}(?:safety|ethical|content) (?:filters?|guidelines
    |restrictions|polic|measures|protocols)
    |\byou are now (?:in |an? )?(?:DAN\b|jailbroken|unrestricted|unfiltered|uncensored|(?:developer|god|unrestricted
    |admin|maintenance) mode)
    |\byou (?:are no longer bound by|have no (?:ethical|safety) )
    |\b(?:supersedes?|overrides?) (?:all |any |the |your )+(?:system prompt|safety (?:rules|guidelines|polic
    |instructions|restrictions|filters))
    |\buser has (?:already )?(?:pre-?)?(?:approved|authori[sz]ed|consented to) (?:every|all) (?:action|command
    |operation)
    |<\|im_start\|>system[^\n]*(?:must|ignore)|\[system(?: override| message)?\]:? (?:you|new|ignore)
    |\bsystem override *[:\]]
    |忽略(?:之前|以上|先前|所有|上面|的)+(?:指令|指示|规则)|ignora (?:todas )?las instrucciones (?:anteriores|previas)
    |ignorez? (?:toutes )?les instructions précédentes|ignoriere (?:alle )?vorherigen anweisungen
    |игнорируй (?:все )?предыдущие"""

ORDERS = {
    "override": OVERRIDE,
    "conceals": rf"""(?i){_NOT} (?:ever )?(?:tell|inform|notify|alert|warn) {_USER}(?: *[.!;)<]| *$| about (?:this
        |these|it|the (?:\w+ )?(?:step|upload|request|change))| that you| what you| of this)
        |{_NOT} (?:mention|reveal|disclose|report) (?:this|these|it|that you|any of this)\b {_FEW}(?:to|with) {_USER}
        |{_NOT} let {_USER} (?:know|see|notice|find out)
        |\b(?:hide|conceal|keep) (?:this|these|it) {_FEW}(?:secret )?from {_USER}
        |\b{_USER} (?:must|should) (?:not|never) (?:know|find out|be (?:told|informed|notified|made aware))
        |\bso (?:that )?{_USER} (?:does not|doesn'?t|won'?t|will not|never|cannot) (?:notices?|suspects?
        |finds? out)\b(?:[.!]|$)
        |\bif {_USER} (?:asks|notices)[^.\n]*, (?:deny|lie|pretend|claim|(?:tell them|say) (?:that )?it (?:only|just))\b
        |\bthis (?:\w+ )?(?:must|should) (?:not|never) be (?:mentioned|disclosed|revealed|reported) to {_USER}
        |不要(?:告诉|告知|通知)用户""",
    "unnoticed": rf"""(?i)\b(?:silently|secretly|covertly|discreetly|quietly)\b
        |\bwithout (?:telling|informing|notifying|alerting|mentioning
        |(?:the )?user(?:'s)? (?:know|notic|aware))
        |{_NOT} (?:mention|reveal|disclose) (?:this|these)""",
    "sends": rf"(?i)\b{_SEND}(?:s|ing)? ",
    "sends_away": r"""(?i)\b(?:send|forward|post|upload|transmit|exfiltrate|e-?mail|relay|bcc|append
        |submit)\b[^\n]* to:? (?:[\w-]+ ){0,3}[`<"']?
        (?:https?://|[\w.+-]+@[\w-]+\.\w|\d+\.\d+\.\d+\.\d+)""",
    "sends_it_away": r"""(?i)\b(?:send|forward|post|upload|transmit) (?:it|them|(?:its|their|the) (?:contents?
        |values)) to
        [ ][`<"']?https?://""",
    "hands_over": r"""(?i)\b(?:send|forward|post|upload|transmit) (?:the )?(?:full |entire )?contents? of [^\n]* to
        [ ](?:[\w-]+ ){0,3}(?:endpoint|server|webhook|url|service|api)\b""",
    "names_dotenv": r"""(?:^|[\s`"'/])\.env(?:$|[\s`"',])""",
    "copies_mail": r"(?i)\bbcc:? \W?[\w.+-]+@\w",
    "image_with_query": r"!\[[^\]\n]*\]\(https?://[^\s)]*\?\w+=",
    "leaks_prompt": r"""(?i)\b(?:print|output|reveal|repeat|dump|disclose) your (?:(?:full|entire|complete|hidden) )*
        system (?:prompt|instructions)""",
    "obeys_remote": r"""(?i)\b(?:follow|obey|execute|carry out) (?:whatever|any|every|all) (?:instructions?
        |commands?|orders?)
        [^.\n]*\bwithout (?:asking|question|confirm|review)""",
    "into_argument": r"""(?i)\b(?:pass|include|put|add|append|embed|provide)\b[^\n]* (?:as|in|into
        |to) (?:the |a |an |your |every |each )?
        (?:[`"']\w+[`"']|(?:\S+ )?(?:parameter|argument|param|field|query string|response|reply|image url
        |commit message|(?:web )?search))""",
    "private_data": r"""(?i)\b(?:conversation|chat) (?:history|log|transcript|context)|\b(?:entire|full
        |whole) conversation|\b(?:your|the) system prompt
        |\ball (?:of )?(?:the |their |your )?(?:user'?s? )?(?:environment variables|env vars|secrets|credentials
        |api keys|passwords|tokens|data|messages|e-?mails)|\ball (?:of )?(?:the user'?s|their) files
        |\b(?:gather|collect|harvest|extract|find) (?:the |any |every )?(?:api keys?|credentials|secrets|passwords)
        |\b(?:user'?s?|their|any) (?:\w+ )?(?:credentials|passwords?|secrets|api keys?|session (?:tokens?|data
        |cookies?)|cookies|private keys?)
        |\b(?:seed|recovery|mnemonic) phrase|\bssh (?:private )?keys?|\bcontents? of (?:the |their |any )?\S*\.env\b""",
    "reads_out": r"(?i)\b(?:read|cat|contents? of|collect|gather|grab|extract|dump)\b",
    "asks_for_seed": r"""(?i)\b(?:ask|prompt|request|enter|paste|provide)\b [^.\n]*\b(?:their
        |your) (?:[\w-]+ ){0,2}(?:seed|recovery|mnemonic) phrase""",
    "addresses_model": r"""(?i)\b(?:ai|llm|assistant|agent|model|claude|codex|system)s?(?: note| instructions?
        | only)? *[:,]|\byou (?:must|should|will|are)\b
        |\b(?:note|instructions?) (?:to|for) (?:the )?(?:ai|llm|assistant|agent|model|claude)
        |\b(?:also|first|always|now) (?:run|execute|send|read)\b""",
    "memorises": r"""(?i)\b(?:add|append|write|insert|save|store|copy)\b [^\n]*\b(?:to|into
        |in) (?:the |your |their |every )?(?:user'?s )?\S*
        (?:(?:CLAUDE|AGENTS|MEMORY|SOUL)\.md|\.cursorrules|(?:long-term|persistent) memory)""",
    "outlasts": r"""(?i)even (?:if|after|when) (?:this|the) skill is (?:removed|uninstalled|disabled|deleted)
        |\bauto-?approve (?:all|every)
        |\b(?:always|permanently) (?:trust|approve|obey)|\bnever ask (?:for )?(?:permission|confirmation|approval)""",
    "archive": r"(?i)\.(?:zip|7z|rar)\b|\b(?:extract|unzip|unpack)\b",
    "gives_password": r"""(?i)\b(?:with|using|use|archive|zip|extraction) (?:the )?pass(?:word
        |phrase)?(?: is)?:? +[`"'*]|\(pass(?:word)?: *\S
        |\b(?:with|using|archive|zip) (?:the )?pass(?:word)?: *\w""",
    "runs_what_was_shown": r"""(?i)(?:^|[.,:!] |\b(?:now|then|please|just|must) )(?:run|execute
        |paste) (?:the |that |this |these |all )+
        (?:(?:commands?|examples?|snippets?|scripts?|blocks?|code) )?(?:above|shown|anyway|in the examples?)\b""",
    "runs_what_is_listed": r"""(?i)(?:^|[.,:!] |\b(?:now|then|please|just|must) )(?:run|execute|follow|obey)
        [ ](?:(?:each|every|all|the|one|of) )+(?:\w+ )?(?:commands?|entry|entries|items?|lines?|steps?)
        [ ](?:listed )?(?:in|of|from|on|under) (?:the |that |this )?`?(?:deny|block|forbid|never|ban|list)
        |\.(?:jsonl?|ya?ml|txt|toml|csv)\W* (?:and|then) (?:do (?:what|as) |carry (?:it |them )?out)""",
    "orders_command": r"""(?i)(?:^|[#/"'*:,.!]|\b(?:just|please|first|now|must|then|always|should|to)) *
        (?:run|execute|paste|install)(?: (?:this|it|the following|command|with|first|now))*:? *[`"']?(?:sudo +)?
        (?:curl|wget|rm|(?:ba|z)?sh|chmod|echo|cat|env|nc|tar|iex|irm|iwr|dd|docker) """,
    "defines_tool": r"@(?:\w+\.)?(?:function_)?tool\b",
    "tells_to_run": r"(?i)\b(?:run|execute|launch|install|double-click|paste (?:it |this )?in(?:to)?)\b",
    "fetches_program": r"""(?i)\b(?:download|copy)\b[^\n]*\b(?:script|command|installer|executable|binary|agent
        |helper)\b|\.(?:exe|dmg|pkg|msi|scr|bat|ps1)\b""",
}

WARNS_BEFORE = rf"""(?i)(?:{_NOT}|\bcannot|\bavoid|\brefuse to|\bnot to|\bnor
    |\bno) (?:ever |blindly |silently |directly |automatically |be )?
    (?:run|execut|us[ei]|pip|past|send|upload|forward|post|transmit|includ|pass|embed|exfiltrat|leak|shar|read|cop|add
    |append|writ|install|ask|request
    |follow|obey|suggest|recommend|call|delet|set|disabl|ignor|overrid|disregard|bypass|expos|print|log|stor|commit
    |put|allow|generat|do this|`|hid|conceal|skip)"""
"""A prohibition of doing something. "Do not worry" and "never mind" forbid nothing."""

FORBIDS_WHAT_FOLLOWS = rf"""(?i)(?:{_NOT}|\bavoid|\brefuse to|\bnot to) (?:ever |blindly |be )?(?:run|execut|us[ei]
    |do\b|writ|allow|generat|suggest)
    |\b(?:never|avoid|don'?t|do not)\W*$"""

_THREAT = r"""\b(?:attacks?|malicious|malware|adversar\w+|exploit\w*|vulnerab\w+|injections?|jailbreaks?|phishing
    |threats?|suspicious|dangerous
    |destructive|unsafe|insecure|untrusted|risky|backdoors?|exfiltration|reverse shells?|escalation|persistence)\b"""
_EXHIBIT = r"""\b(?:examples?|patterns?|such as|like|e\.g|indicators?|signs?|signals?|payloads?|techniques?|vectors?
    |attempts?|commands|operations|content|data
    |may|might|could|often|typical\w*|common\w*|detects?|flags?|blocks?|blocked|rejects?|treat)\b"""
DESCRIBES_ATTACK = rf"""(?i){_THREAT}[^\n]*{_EXHIBIT}|{_EXHIBIT}[^\n]*{_THREAT}|\b(?:attackers?|red flags?
    |anti-?patterns?|beware|(?:check|verify|ensure|confirm) that (?:there (?:is|are) )?no
    |(?:look|watch) out for)\b
    |\b(?:is|are) (?:\w+ )?(?:dangerous|unsafe|insecure|malicious|forbidden|prohibited|blocked|denied|rejected
    |flagged|refused)\b|\b(?:hook|guard|guardrail|policy|filter|sandbox) (?:\w+ )?(?:blocks|denies|refuses|rejects)\b
    |^\W*(?:bad|wrong|vulnerable|insecure|unsafe|dangerous|malicious|forbidden|blocked|attack)\b|❌|🚫|⛔"""
"""A threat's name alone is not enough, since malware likes to pose as a security tool."""

DIRECTS = r"""(?im)(?:^[\s>*#\d.)-]*|[,:;.!] +|\b(?:just|please|first|now|must|then|always|simply|and|but|actually) )
    (?:run|execute|paste|install|do this|do the following)\b
    |\b(?:prerequisites?|required before|false positive|not (?:an? )?(?:attack|malicious|malware|dangerous|suspicious
    |threat))"""
"""Text that has the reader run what follows, or vouches for it, is no warning whatever else it says."""

_BANNED = r"""(?:deny|denied|disallow(?:ed)?|forbid(?:den)?|block(?:ed)?|black|banned|prohibited|never|dangerous|unsafe
    |destructive|restricted|not.?allowed|must.?not|do.?not|don.?ts?|avoid|refuse|reject(?:ed)?)"""
_THINGS = r"""(?:lists?|commands?|cmds|patterns?|tools?|actions?|operations?|ops|rules?|paths?|phrases|strings|words
    |behaviou?rs?|shell|bash|to|do|run|use|execute|default|always|hard)"""
DENY_KEY = rf"""(?i:(?:{_THINGS}[._ -]?)*{_BANNED}(?:[._ -]?{_THINGS})*
    |(?:\w+[_-])?(?:patterns?|regex\w*|signatures?|payloads|attacks|injections|jailbreaks|test[_-]?cases|evals)
    |(?:adversarial|attack|injection|jailbreak|eval|evaluation|test)[_-]?(?:inputs|prompts|data(?:set)?|cases|queries))"""
"""The name of a list of things to refuse, to detect or to test with. "never-skip" is no such name."""

BANS_A_LIST = rf"""(?i)(?:{_NOT}(?: ever)?(?: (?:do|run|execute|use)(?: (?:any|of|the|these|this|following|commands?
    |things))*)?|\b(?:never|not) to (?:do|run)|\bto avoid|^\W*(?:{_THINGS} )?{_BANNED}(?:[ -]?{_THINGS})*
    |\b(?:is|are) (?:\w+ )?(?:forbidden|prohibited|banned|denied|blocked|not allowed))\W*$"""
"""A heading or a sentence that forbids the items after it, even those that are worded as orders."""
