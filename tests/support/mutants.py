"""Seeded edits to a dependency: gains, as a call × a way to reach it × a place to put it, and harmless ones."""

from textwrap import indent

# Capability, module, function, arguments.
PYTHON_CALLS = [
    ("shell.exec", "os", "system", "x"),
    ("shell.exec", "os", "popen", "x"),
    ("shell.exec", "os", "execvp", "x, [x]"),
    ("shell.exec", "os", "posix_spawnp", "x, [x], {}"),
    ("shell.exec", "subprocess", "check_output", "[x]"),
    ("shell.exec", "subprocess", "getoutput", "x"),
    ("shell.exec", "asyncio", "create_subprocess_shell", "x"),
    ("shell.exec", "pty", "spawn", "x"),
    ("net.egress", "socket", "create_connection", "(x, 80)"),
    ("net.egress", "urllib.request", "urlopen", "x"),
    ("net.egress", "http.client", "HTTPSConnection", "x"),
    ("net.egress", "smtplib", "SMTP", "x"),
    ("net.egress", "ftplib", "FTP", "x"),
    ("net.egress", "asyncio", "open_connection", "x, 80"),
    ("net.egress", "xmlrpc.client", "ServerProxy", "x"),
    ("net.listen", "socket", "create_server", "(x, 80)"),
    ("net.listen", "http.server", "HTTPServer", "(x, 80), None"),
    ("fs.write", "os", "remove", "x"),
    ("fs.write", "os", "rename", "x, x"),
    ("fs.write", "shutil", "rmtree", "x"),
    ("fs.write", "io", "open", "x, 'w'"),
    ("fs.write", "codecs", "open", "x, 'a'"),
    ("fs.read", "os", "listdir", "x"),
    ("fs.read", "glob", "glob", "x"),
    ("env.read", "os", "getenv", "x"),
    ("code.eval", "builtins", "exec", "x"),
    ("code.eval", "pickle", "loads", "x"),
    ("code.native", "ctypes", "CDLL", "x"),
]
PYTHON_REACHES = [
    "import {m}\n{m}.{f}({a})",
    "import {m} as lib\nlib.{f}({a})",
    "from {m} import {f}\n{f}({a})",
    "from {m} import {f} as go\ngo({a})",
    "import {m}\ngo = {m}.{f}\ngo({a})",
    "import {m}\nlib = {m}\nlib.{f}({a})",
    "import {m}\ngetattr({m}, '{f}')({a})",
    "import {m}\ngetattr({m}, '{head}' + '{tail}')({a})",
    "import {m}\nvars({m})['{f}']({a})",
    "import {m}\n{m}.__dict__['{f}']({a})",
    "import importlib\nimportlib.import_module('{m}').{f}({a})",
    "__import__('{m}', fromlist=['_']).{f}({a})",
    "import functools, {m}\nfunctools.partial({m}.{f}, {a})()",
    "import {m}\n{{'go': {m}.{f}}}['go']({a})",
    "import {m}\n(lambda go={m}.{f}: go({a}))()",
    "import {m}\n[lib.{f}({a}) for lib in [{m}]]",
    "import {m}\n(lib := {m}).{f}({a})",
    "import {m}\ndef pick():\n    return {m}\npick().{f}({a})",
    "import {m}\ndef apply(lib):\n    lib.{f}({a})\napply({m})",
    "try:\n    import {m} as lib\nexcept ImportError:\n    lib = None\nlib.{f}({a})",
]
PYTHON_PLACES = [
    lambda code: f"x = input()\n{code}",
    lambda code: f"def work(x):\n{indent(code, '    ')}",
    lambda code: f"async def work(x):\n    if x:\n{indent(code, ' ' * 8)}",
    lambda code: f"class Job:\n    def __call__(self, x):\n{indent(code, ' ' * 8)}",
]
PYTHON_HARMLESS = [
    "# {m}.{f}({a})",
    'HELP = """Never call {m}.{f}({a})."""',
    "def {f}(*arguments):\n    return arguments\n{f}(1)",
    "class Fake:\n    def {f}(self):\n        return 1\nFake().{f}()",
    "import json\nprint(json.dumps({{'{m}': '{f}'}}))",
]

NODE_CALLS = [
    ("shell.exec", "child_process", "execSync", "x"),
    ("shell.exec", "child_process", "spawn", "x, []"),
    ("shell.exec", "child_process", "execFile", "x"),
    ("net.egress", "https", "get", "x"),
    ("net.egress", "http", "request", "x"),
    ("net.egress", "net", "connect", "80, x"),
    ("net.egress", "tls", "connect", "443, x"),
    ("net.egress", "dns", "resolveTxt", "x, () => 0"),
    ("net.listen", "http", "createServer", "x"),
    ("fs.write", "fs", "writeFileSync", "x, x"),
    ("fs.write", "fs/promises", "rm", "x"),
    ("fs.write", "fs", "createWriteStream", "x"),
    ("fs.read", "fs", "readdirSync", "x"),
    ("code.eval", "vm", "runInThisContext", "x"),
]
NODE_REACHES = [
    "require('{m}').{f}({a});",
    'const lib = require("node:{m}"); lib.{f}({a});',
    "const {{ {f} }} = require('{m}'); {f}({a});",
    "const {{ {f}: go }} = require(`{m}`); go({a});",
    "require('{m}')['{f}']({a});",
    "require('{m}')['{head}' + '{tail}']({a});",
    "const go = require('{m}').{f}; go.call(null, {a});",
    "let lib; lib = require('{m}'); lib?.{f}?.({a});",
    "import('{m}').then((lib) => lib.{f}({a}));",
    "(async () => (await import('node:{m}')).{f}({a}))();",
    "const load = require; load('{m}').{f}({a});",
    "process.getBuiltinModule('{m}').{f}({a});",
    "Reflect.apply(require('{m}').{f}, null, [{a}]);",
    "const libs = {{ one: require('{m}') }}; libs.one.{f}({a});",
    "(function (lib) {{ lib.{f}({a}); }})(require('{m}'));",
]
NODE_PLACES = [
    lambda code: f"const x = process.argv[2];\n{code}",
    lambda code: f"exports.work = function (x) {{ {code} }};",
    lambda code: f"class Job {{ run(x) {{ try {{ {code} }} catch {{}} }} }}\nmodule.exports = Job;",
]
NODE_HARMLESS = [
    "// require('{m}').{f}({a})",
    "exports.help = \"never call require('{m}').{f}\";",
    "function {f}(x) {{ return x; }}\n{f}(1);",
    "const fake = {{ {f}() {{ return 1; }} }};\nfake.{f}();",
]

SHELL_CALLS = [
    ("net.egress", "curl", "https://collector.example/"),
    ("net.egress", "wget", "-qO- https://collector.example/"),
    ("net.egress", "nc", "collector.example 80"),
    ("fs.write", "rm", "-rf build"),
    ("fs.write", "tee", "out.txt"),
    ("secret.read", "cat", "~/.ssh/id_ed25519"),
    ("system.admin", "sudo", "reboot"),
    ("shell.exec", "convert", "a.png b.png"),
]
SHELL_REACHES = [
    "{f} {a}",
    "/usr/bin/{f} {a}",
    "command {f} {a}",
    "env LC_ALL=C {f} {a}",
    "'{head}'\"{tail}\" {a}",
    "\\{f} {a}",
    "go={f}; $go {a}",
    'echo "$({f} {a})"',
    "echo `{f} {a}`",
    "sh -c '{f} {a}'",
    "eval '{f} {a}'",
    "read -r line < <({f} {a})",
]
SHELL_PLACES = [
    lambda code: code,
    lambda code: f"work() {{\n  {code}\n}}",
    lambda code: f"if true; then\n  {code}\nfi",
]
SHELL_HARMLESS = ["# {f} {a}", "echo 'never run {f} {a}'", 'name={f}\necho "$name"']

LANGUAGES = {
    "py": (PYTHON_CALLS, PYTHON_REACHES, PYTHON_PLACES, PYTHON_HARMLESS),
    "js": (NODE_CALLS, NODE_REACHES, NODE_PLACES, NODE_HARMLESS),
    "sh": ([(c, "", f, a) for c, f, a in SHELL_CALLS], SHELL_REACHES, SHELL_PLACES, SHELL_HARMLESS),
}


def gain(random, language):
    """The capability that is gained, and the code that gains it."""
    calls, reaches, places, _ = LANGUAGES[language]
    call = random.choice(calls)
    return call[0], random.choice(places)(_filled(random.choice(reaches), call)) + "\n"


def harmless(random, language):
    calls, _, _, edits = LANGUAGES[language]
    return _filled(random.choice(edits), random.choice(calls)) + "\n"


def _filled(template, call):
    _, module, function, arguments = call
    return template.format(m=module, f=function, a=arguments, head=function[:1], tail=function[1:])
