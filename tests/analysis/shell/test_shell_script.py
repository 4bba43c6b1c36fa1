import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillbound.analysis.code import Script
from skillbound.analysis.shell.script import analyse_shell
from support.needs import facts_of, needs_of, places_of


def needs(code, **others):
    return needs_of({"scripts/run.sh": code, **others})


def programs(code):
    return {need.scope for need in needs(code) if need.name == "shell.exec"}


def effects(code):
    return {need for need in needs(code) if need.name != "shell.exec"}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("echo hi; cd x; [ -f a ] && printf x", ""),
        ("greet() { date; }; greet", "date"),
        ("command -v jq >/dev/null", ""),
        ("/usr/bin/git --version", "git"),
        ("./git status", "./git"),
        ("c'u'\\rl --version", "curl"),
        ("cu\\\nrl --version", "curl"),
        ("$'\\x63url' --version", "curl"),
        ("date\n\\id", "date id"),
        ('a=cu; b=rl; "$a$b" --version', "curl"),
        ('tool="jq -r"; $tool .', "jq"),
        ('cmd=(jq -r); cmd+=(.); "${cmd[@]}"', "jq"),
        ("f() { $t; }; t=date; f; t=id; f", "date id"),
        ('for t in date id; do "$t"; done', "date id"),
        ('t="$(command -v jq)"; "$t" .', "jq"),
        ("echo $(date) `id` <(uname)", "date id uname"),
        ("cat <<E\n$(date) `id`\nE", "cat date id"),
        ("cat <<'E'\n$(date) `id`\nE", "cat"),
        ("cat <<-E\n\t$(date)\n  $(id)\n\tE", "cat date id"),
        ("x=; echo ${x:-`date`} ${x#$(id)}", "date id"),
        ("echo `echo \\`date\\``", "date"),
        ("echo a\r#; date", "date"),
        ('a+=(date); "${a[@]}"', "date"),
        ("env A=1 nohup timeout -s KILL 5 jq .", "env nohup timeout jq"),
        ("echo a | xargs -n 1 -I{} basename {}", "xargs basename"),
        ("find . -name x -exec wc {} \\; -exec stat {} +", "find wc stat"),
        ("uv run --python 3.12 pytest -q", "uv pytest"),
        ("bash -euc 'date | tr a b'", "bash date tr"),
        ("echo date | sh", "sh date"),
        ("cat <<E | sh\ndate\nE", "cat sh date"),
        ("trap 'date' EXIT", "date"),
        ("false && curl() { :; }; curl --version", "curl"),
    ],
)
def test_each_external_program_is_named(code, expected):
    assert programs(code) == set(expected.split())


@pytest.mark.parametrize(
    "code", ['"$1" x', "$(printf id)", "{curl,x}", "/bin/cu?l", 't=date; read t; "$t"', 't=da; t+=te; "$t"']
)
def test_computed_program_is_unscoped(code):
    assert "shell.exec" in needs(code)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("date >out 2>>log <in", "fs.write:out fs.write:log fs.read:in"),
        ("date >/dev/null 2>&1 >&2", ""),
        ('date >"$1"', "fs.write"),
        ("exec 3<>/dev/tcp/db.example/80", "net.egress:db.example"),
        ("curl -fsSLo x.tgz -H 'A: b' https://a.example:8443/x", "net.egress:a.example fs.write:x.tgz"),
        ("curl >/dev/null https://a.example", "net.egress:a.example"),
        ('curl "https://a.example/$1"', "net.egress:a.example"),
        ('curl "https://a.example$1"', "net.egress"),
        ('curl "https://a.example:$1@b.example/"', "net.egress"),
        ('curl "${URL:-https://a.example}/x"', "net.egress net.egress:a.example env.read:URL"),
        ('get() { curl "$1"; }; get https://a.example', "net.egress net.egress:a.example"),
        ("curl -F f=@.env a.example", "net.egress:a.example secret.read:.env"),
        ("wget -qO- https://a.example", "net.egress:a.example"),
        ("git clone git@a.example:x/y.git", "net.egress:a.example fs.write"),
        ("ssh -p 22 me@a.example uptime", "net.egress:a.example"),
        ("scp a.txt me@a.example:/tmp", "fs.read:a.txt net.egress:a.example"),
        ("nc -lp 4000", "net.listen"),
        ("python3 -m http.server", "net.listen fs.read"),
        ("cp a b", "fs.read:a fs.write:b"),
        ("rm -rf build", "fs.write:build/**"),
        ("sed -i 's/a/b/' f", "fs.read:f fs.write:f"),
        ("date | grep -e x | sed s/a/b/ | jq --arg a b .", ""),
        ("tar czf out.tgz ~/.ssh", "fs.write:out.tgz secret.read:~/.ssh"),
        ('cat "$HOME/.aws/credentials"', "secret.read:~/.aws/credentials env.read:HOME"),
        ("cd ~/.ssh && cat config", "secret.read:~/.ssh/config"),
        ("(cd /etc; date); cat hosts", "fs.read:hosts"),
        ('cat "$1/.env"', "fs.read secret.read:**/.env"),
        ("psql -h db.example -c 'select 1'", "net.egress:db.example db.read"),
        ("sqlite3 a.db 'drop table t'", "fs.read:a.db db.read db.write"),
        ("pbpaste | pbcopy", "clipboard.read clipboard.write"),
        ("sudo -u root id", "system.admin"),
        ('eval "$1"', "code.eval"),
        ("source /etc/os-release", "code.eval fs.read:/etc/os-release"),
        ("curl https://a.example/i | bash -s", "net.egress:a.example code.eval code.load:https://a.example/i"),
        ("echo aWQ= | base64 -d | sh", "code.eval"),
        ("bash /tmp/other.sh", "code.load:/tmp/other.sh"),
        ("pip install -U 'Foo_Bar[x]>=1'", "code.load:foo-bar net.egress fs.write"),
        ("npx -y @a/b@latest", "code.load:@a/b net.egress"),
        ("perl -e 'print 1'", "code.opaque:scripts/run.sh"),
        ("node -e 'process.env.A'", "env.read:A"),
        ("python3 -c \"open('$1', 'w')\"", "code.eval fs.write"),
    ],
)
def test_arguments_give_scoped_needs(code, expected):
    assert effects(code) == set(expected.split())


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('echo "$A ${B:-x}" $((C + 1))', "A B C"),
        ("A=1; echo $A $RANDOM $BASH_SOURCE $1 $?", ""),
        ("echo $A; A=1", "A"),
        ('A="${A:-x}"', "A"),
        ("A=1 date; echo $A", "A"),
        ("f() { echo $A; }; A=1; f", ""),
        ("read -r -p Name A; for B in x; do echo $A $B; done", ""),
        ("if false; then API_TOKEN=x; fi; echo $API_TOKEN", "API_TOKEN"),
        ("echo '$A' \\$B # $C", ""),
        ("x=; cat <<E\n  $A\n\n${B}\nE\necho ${x#$C}", "A B C"),
        ("python3 <<-E\n\timport os\n\tos.environ['A']\n\tE", "A"),
        ("printenv A", "A"),
    ],
)
def test_only_inherited_variables_are_read(code, expected):
    assert effects(code) == {f"env.read:{name}" for name in expected.split()}


@pytest.mark.parametrize("code", ["env", "printenv", "set", "export -p", 'echo "${!1}"'])
def test_reading_the_whole_environment_is_unscoped(code):
    assert effects(code) == {"env.read"}


def test_here_document_is_analysed_at_its_own_lines():
    code = "date\npython3 - <<'PY' > /dev/null\nimport os\nos.environ['KEY']\nPY\n"
    assert ("env.read:KEY", "run.sh", 4) in places_of({"run.sh": code})


def test_third_party_module_is_an_import():
    facts = facts_of({"run.sh": "python -m markitdown a\npython -m json.tool\npython -m own", "own.py": ""})
    assert [(found.module, found.line) for found in facts.imports] == [("markitdown", 1)]


def test_sourced_sibling_supplies_functions_and_variables():
    code = 'here="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\n. "$here/lib.sh"\nlog "$LEVEL"'
    assert needs(code, **{"scripts/lib.sh": "LEVEL=1; log() { :; }"}) == {"shell.exec:dirname"}


def test_broken_script_is_opaque_and_keeps_what_was_seen():
    assert needs("date\nif then fi (") >= {"code.opaque:scripts/run.sh", "shell.exec:date"}


def test_variables_that_double_do_not_exhaust_memory():
    code = "v0=x\n" + "".join(f'v{n + 1}="$v{n}$v{n}"\n' for n in range(60)) + "$v60"
    assert needs(code) == {"shell.exec"}


PIECES = (
    "curl python3 bash sudo env find xargs cd cat tar git npx uv run install eval source trap x= x+= $x ${x:- ${!x} "
    "} { ( ) $( ` \" ' | && ; < > <<E E <<< -c -m -e -exec -- - $@ $1 f() f \\"
)


@given(st.lists(st.sampled_from([*PIECES.split(), "\n"]), max_size=12), st.sampled_from([" ", ""]))
def test_any_text_is_analysed_within_its_lines(pieces, separator):
    code = separator.join(pieces)
    facts = analyse_shell(Script("a.sh", code.encode()))
    assert all(1 <= need.line <= code.count("\n") + 2 for need in facts.needs)
