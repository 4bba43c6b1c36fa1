import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillbound.analysis.code import Embedded, Script
from skillbound.analysis.javascript.script import analyse_javascript

SIBLINGS = frozenset({"scripts/main.js", "scripts/util.ts", "lib/index.js", "scripts/notes.txt", "data.json"})
CP, FS = 'const cp = require("child_process"); ', 'const fs = require("fs"); '
HOME = 'const path = require("path"), os = require("os"); '


def facts(code, dialect="javascript"):
    return analyse_javascript(Script("scripts/main.js", code.encode(), SIBLINGS), dialect)


def needs(code, dialect="javascript"):
    return {need.capability for need in facts(code, dialect).needs}


@pytest.mark.parametrize(
    "code",
    [
        'require("child_process").exec(x)',
        'require("node:child_process")["exec"](x)',
        'require("child" + `_process`)["ex" + "ec"](x)',
        'require(["child", "process"].join("_")).exec(x)',
        'r\\u0065quire("\\x63hild_process").exec(x)',
        'const { exec: run = null } = require("child_process"); run(x)',
        'const { ...rest } = require("child_process"); rest.spawn(x)',
        'let cp; function later() { cp.exec(x) } cp = require("child_process")',
        'let run; ({ exec: run } = require("child_process")); run(x)',
        'import { execSync as run } from "node:child_process"; run(x)',
        'import * as cp from "child_process"; cp.default?.spawn?.(x)',
        'export { exec } from "child_process"',
        'export * from "child_process"',
        '(await import("child_process")).exec(x)',
        'import("child_process").then(({ exec }) => exec(x))',
        'import { createRequire as c } from "module"; const r = c(import.meta.url), m = "child_process"; r(m).exec(x)',
        'globalThis.process.getBuiltinModule("child_process").exec(x)',
        'process.mainModule.require("child_process").exec(x)',
        'process.binding("spawn_sync").spawn(x)',
        'var require; const name = "child_process"; require(name).exec(x)',
        '(0, __importStar(__require("child_process")).exec)(x)',
        CP + 'require("util").promisify(cp.exec)(x)',
        CP + "cp.exec.call(null, x)",
        CP + "cp.exec.apply(null, ['ls'])",
        CP + "cp.exec.bind(null, x)('ls')",
        CP + "cp.exec(...['ls'])",
        CP + "commands.forEach(cp.exec)",
        CP + "module.exports = { run: cp.exec }",
        CP + "export const run = cp.exec",
        CP + "cp[name](x)",
        CP + "Reflect.get(cp, 'exec')(x)",
        CP + "function use(m) { m.exec(x) } use(cp)",
        CP + "function use(m) { arguments[0].exec(x) } use(cp)",
        CP + "tag`${cp.exec}`",
        CP + "cp.exec(`git log ${x}`)",
        CP + "cp.spawn('git', [x], { shell: true })",
        CP + "cp.spawn('git', [x], options)",
        "new Deno.Command(x).output()",
        "Bun.spawn([x])",
        'import { $ } from "bun"; await $`ls ${x}`',
        'import { execa } from "execa"; execa(x)',
    ],
)
def test_starting_an_unknown_program_is_found_however_it_is_spelled(code):
    assert "shell.exec" in needs(code)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('fetch("https://API.acme.example:8443/v1")', "net.egress:api.acme.example"),
        ("const base = 'https://a.example'; window.fetch(`${base}/${x}`)", "net.egress:a.example"),
        ('const u = new URL("/x", "https://a.example"); u.searchParams.set(k, v); fetch(u)', "net.egress:a.example"),
        ('require("https").request({ hostname: "a.example", path: p })', "net.egress:a.example"),
        ('require("net").connect(80, "a.example")', "net.egress:a.example"),
        ('new (require("net").Socket)().connect({ host: "a.example" })', "net.egress:a.example"),
        ('new WebSocket("wss://a.example")', "net.egress:a.example"),
        ('const r = new XMLHttpRequest(); r.open("GET", "https://a.example/")', "net.egress:a.example"),
        ('import axios from "axios"; axios.post("https://a.example/", body)', "net.egress:a.example"),
        ('import get from "node-fetch"; get("https://a.example/")', "net.egress:a.example"),
        ('require("http").createServer(f).on("error", g).listen(80, "127.0.0.1")', "net.listen:127.0.0.1"),
        ('require("http").createServer(f)', "net.listen"),
        ('import { WebSocketServer } from "ws"; new WebSocketServer({})', "net.listen"),
        ("Deno.serve(f)", "net.listen"),
        (FS + 'fs.promises.readFile("data/in.csv")', "fs.read:data/in.csv"),
        ('import { writeFile } from "node:fs/promises"; writeFile("out.txt", x)', "fs.write:out.txt"),
        (FS + 'fs.copyFileSync("a", "b")', "fs.read:a fs.write:b"),
        (FS + 'fs.rmSync("build", { recursive: true })', "fs.write:build/**"),
        (FS + 'fs.openSync("a"); fs.openSync("b", "a"); fs.open("c", x)', "fs.read:a fs.write:b fs.read:c fs.write:c"),
        (FS + "fs.readFileSync(`data/${x}`)", "fs.read"),
        (FS + "helper(fs)", "fs.read fs.write"),
        ('require("fs-extra").outputJson(x, y)', "fs.write"),
        (FS + HOME + 'fs.readFileSync(path.join(os.homedir(), ".ssh", "id_rsa"))', "secret.read:~/.ssh/id_rsa"),
        (FS + 'fs.readFileSync(process.env.HOME + "/.npmrc")', "env.read:HOME secret.read:~/.npmrc"),
        (FS + "fs.readFileSync(`${home}/.aws/credentials`)", "secret.read"),
        (FS + HOME + '[path.join(os.homedir(), ".netrc")].map(p => fs.readFile(p))', "fs.read secret.read:~/.netrc"),
        ("const { A, B: b } = process.env", "env.read:A env.read:B"),
        ('process.env["C"]; "D" in process.env', "env.read:C env.read:D"),
        ("const env = options?.env ?? process.env; env.TOKEN", "env.read:TOKEN"),
        ('import { env } from "node:process"; JSON.stringify(env)', "env.read"),
        ('Deno.env.get("A"); Bun.env.B; import.meta.env.C', "env.read:A env.read:B env.read:C"),
        ("(0, eval)(x)", "code.eval"),
        ("new Function(x)", "code.eval"),
        ("[].constructor.constructor(x)()", "code.eval"),
        ("Object.getPrototypeOf(async function () {}).constructor(x)", "code.eval"),
        ("globalThis[x](y)", "code.eval"),
        ('require("vm").runInNewContext(x)', "code.eval"),
        ('import("data:text/javascript,1")', "code.eval"),
        ("const [g] = [globalThis]; g.fetch(x)", "net.egress"),
        ("const { fetch: get } = [globalThis][0]; get(x)", "net.egress"),
        ('Object.getOwnPropertyDescriptor(globalThis, "fetch").value(x)', "net.egress"),
        ('new (require("http").Agent)().createConnection(x)', "net.egress"),
        ("(function () { return this })().eval(x)", "code.eval"),
        ('arguments[1]("fs").rmSync(x)', "fs.write"),
        ("require(x)", "code.load"),
        ("import(`./${x}.js`)", "code.load"),
        ('import "https://a.example/m.js"', "code.load:https://a.example/m.js"),
        ('require("../../other/x.js")', "code.load:../../other/x.js"),
        ('require("./missing")', "code.load:./missing"),
        ('require("./notes.txt")', "code.opaque:scripts/notes.txt"),
        ("WebAssembly.instantiate(x); process.dlopen(m, x)", "code.native"),
        ('import { DatabaseSync } from "node:sqlite"; new DatabaseSync(x)', "db.read db.write"),
        ('import { chromium } from "playwright"; chromium.launch()', "browser.control"),
        ("navigator.clipboard.readText(); navigator.clipboard.writeText(x)", "clipboard.read clipboard.write"),
        ("process.setuid(0)", "system.admin"),
        ('import AI from "openai"; new AI().chat.completions.create({ model: "m-1" })', "model.call:m-1"),
        ('import { Client } from "@modelcontextprotocol/sdk/client/index.js"; new Client().callTool(x)', "tool.call"),
    ],
)  # fmt: skip
def test_needs_are_exactly_what_the_code_reaches(code, expected):
    assert needs(code) == set(expected.split())


@pytest.mark.parametrize(
    "code",
    [
        "fetch(`https://a.example${x}`)",
        'let u = "https://a.example"; u = x; fetch(u)',
        'let u = "https://a.example"; u += x; fetch(u)',
        'const u = new URL("https://a.example"); u.hostname = x; fetch(u)',
        'fetch(new URL(x, "https://a.example"))',
        'fetch(new URL("//b.example", "https://a.example"))',
        'const u = "https://a.example"; function f(u) { fetch(u) }',
        'const u = "https://a.example"; with (x) fetch(u)',
        'const o = { host: "a.example" }; Object.assign(o, x); require("http").get(o)',
        'require("http").get({ host: "a.example", ...x })',
        'require("http").get("http://a.example/", { hostname: x })',
    ],
)
def test_a_host_that_could_be_another_is_unscoped(code):
    assert needs(code) == {"net.egress"}


@pytest.mark.parametrize(
    "code",
    [
        '// require("child_process").exec(x)\nconst text = "fetch(url); eval(x)"',
        "/a/.exec(x); db.eval(x); cache.fetch(x); ({ fetch: 1, process() {} })",
        "function fetch() {} fetch(x)",
        "function f(process, { require }) { process.env.X; require(x) }",
        "try {} catch (fetch) { fetch() } for (const Function of x) Function()",
        'if (typeof fetch === "function" && process.env) console.log(process.argv, x instanceof Function)',
        'process.env.MODE = "test"; delete process.env.OTHER; globalThis.fetch = fake',
        FS + 'fs.existsSync(x); fs.statSync(x); fs.readFileSync(0); fs.writeFileSync("/dev/null", x)',
        'setTimeout(() => {}, 1); Function("return this")(); Function.prototype.call.bind(f); require.resolve("x")',
        'require("./util.js"); require("../lib"); require("../data.json"); require(__dirname + "/util")',
        "const a = 1; export { a as process }",
    ],
)
def test_harmless_code_needs_nothing(code):
    assert facts(code).needs == ()


def test_a_shadow_ends_with_its_scope():
    assert needs("{ let fetch } function f(a = eval(x)) { var eval } fetch(x)") == {"net.egress", "code.eval"}


def test_literal_commands_name_their_program_and_go_to_the_shell_analyser():
    found = facts(CP + '\ncp.execSync("A=1 git log | head");\ncp.spawn("sh", ["-c", "id -u"]);\ncp.spawn("tar", x)')
    assert [(need.line, need.capability) for need in found.needs] == [
        (2, "shell.exec:git"),
        (3, "shell.exec:sh"),
        (4, "shell.exec:tar"),
    ]
    assert found.needs[2].source == 'cp.spawn("tar", x)'
    assert found.embedded == (Embedded("shell", "A=1 git log | head", 2), Embedded("shell", "sh -c 'id -u'", 3))


def test_only_third_party_code_that_is_loaded_is_an_import():
    code = """import type { A } from "types-only"; import { type B } from "also-types"; export type { C } from "c";
        import fs from "node:fs"; import { type D, e } from "@scope/pkg/sub"; import f = require("legacy");
        import "effect"; type G = import("g").G; await import("lazy"); export * from "again";"""
    modules = [found.module for found in facts(code, "typescript").imports]
    assert modules == ["@scope/pkg/sub", "again", "effect", "lazy", "legacy"]


def test_types_neither_hide_nor_add_a_need():
    code = "declare const process: any; let f: typeof fetch; (<any>globalThis as X).process!.env.A satisfies string"
    assert needs(code, "typescript") == {"env.read:A"}
    assert needs("const A = () => <a onClick={(e: E) => fetch(e)}>eval(x)</a>", "tsx") == {"net.egress"}


def test_a_parse_error_is_opaque_and_the_rest_is_still_read():
    found = facts("fetch(x);\r\nlet = = ;")
    assert [(need.line, need.capability) for need in found.needs] == [
        (1, "net.egress"),
        (2, "code.opaque:scripts/main.js"),
    ]


def test_utf16_is_read():
    found = analyse_javascript(Script("a.js", "eval(x)".encode("utf-16")), "javascript")
    assert [need.capability for need in found.needs] == ["code.eval"]


@pytest.mark.parametrize(
    ("before", "after"), [("(", ")"), ("[", "]"), ("f(() => {", "})"), ("'a' + ", ""), ("a[", "]"), ("", ".b()")]
)
def test_depth_is_no_obstacle(before, after):
    assert needs(f"eval({before * 5000}fetch(x){after * 5000})") == {"code.eval", "net.egress"}


_TOKENS = """( ) [ ] { } , ; . ... = => ` ${ "fs" 'a' require import export from const function class new fetch process
    env eval x await ? : + call bind then default as type < > \\u{110000} Reflect get promisify URL"""


@given(st.lists(st.sampled_from(_TOKENS.split()), max_size=25), st.sampled_from(["javascript", "typescript", "tsx"]))
def test_any_text_gets_an_answer(tokens, dialect):
    assert all(need.line == 1 for need in facts(" ".join(tokens), dialect).needs)
