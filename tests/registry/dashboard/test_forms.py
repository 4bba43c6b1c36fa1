"""Every form, sent with a wrong value, from a stale page, and twice. A new form needs a case here.

A case makes what its form needs, and says where the form is and what to type. Ann sends it, after a colleague.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from skillbound.core.runs.build_ticket import contract_ticket
from skillbound.core.runs.ticket import AllowList, Task
from skillbound.registry.app import create_app
from skillbound.registry.context import Registry
from skillbound.registry.dashboard.frame import AUDIENCES
from support.browser import Visitor, browser_page, form_in, forms_in, link_for, sign_in, words
from support.office import HIDDEN
from support.registry import eventually, unique
from support.repositories import one_skill
from support.running import MemoryWriter
from support.traffic import sql

CASES = {}
BETWEEN_SESSIONS = {"spend_link", "sign_out"}  # test_sessions.py sends these twice
ANNS_DEEDS = (
    "SELECT (SELECT COUNT(*) FROM audit WHERE actor = 'ann') + (SELECT COUNT(*) FROM deliveries WHERE type = 'ping')"
)


@dataclass
class Case:
    page: str
    action: str
    good: dict = field(default_factory=dict)
    wrong: tuple[dict, str] | None = None
    """What to type, and part of the answer, or None if it is no choice that the page offers. A lone button has none."""
    stale: tuple[Callable, str] | None = None
    """What the colleague does, and part of the answer. A form that only adds something of its own has none."""
    having: dict = field(default_factory=dict)
    files: dict | None = None
    deeds: str = ANNS_DEEDS
    sender: Visitor | None = None


def case(function):
    """It has the name of the form's view."""
    CASES[function.__name__] = function
    return function


class Desk:
    """Makes what forms are about, each time anew."""

    def __init__(self, office):
        self.office, self.api, self.ns = office, office.admin.ok, office.admin.namespace()
        self.author = office.person(roles={self.ns: "owner"})

    def doing(self, method, path, **body):
        return lambda: self.api(method, path, **body)

    def user(self):
        return self.api("POST", "/users", name=unique("user"))["name"]

    def published(self):
        return self.author.publish(f"{self.ns}/{unique('skill')}")

    def review(self):
        return self.office.held_for_review(self.author, f"{self.ns}/{unique('skill')}")["id"]

    def finding(self):
        blocked = self.author.publish(f"{self.ns}/{unique('skill')}", files=HIDDEN, expect="rejected")
        return {"decision": blocked.id, "finding": blocked.findings[0].id, "reason": "A test"}

    def webhook(self, keeper=None, path=""):
        asked = {"url": self.office.receiver.url + path, "namespace": self.office.admin.namespace()}
        if keeper:
            self.api("PUT", f"/namespaces/{asked['namespace']}/members/{keeper.name}", role="owner")
        return f"/webhooks/{(keeper or self.office.admin).ok('POST', '/webhooks', **asked)['id']}"

    def mirror(self):
        """Its page, and that of its draft."""
        mirror = self.office.mirror(unique("vendor"))
        return (url := f"/mirrors/{mirror['namespace']}"), f"{url}/drafts/{mirror['drafts'][0]['id']}"

    def outdated_grant(self):
        grant = self.office.grant(skill := self.published().skill)
        self.author.publish(skill, "1.0.1")
        reviewed = eventually(lambda: self.api("GET", f"/grants/{grant}/review").get("reviewed"), "the review")
        return f"/grants/{grant}", reviewed


@case
def add_user(desk):
    taken = desk.doing("POST", "/users", name=(name := unique("user"))), "already a user"
    return Case(
        "/users", "/users", {"name": name}, ({"name": "two words", "admin": ["true"]}, "not a user name"), taken
    )


@case
def save_user(desk):
    url, wrong = f"/users/{desk.user()}", ({"admin": "maybe"}, None)
    stale = desk.doing("PATCH", url, admin=True), "is now: admin"
    return Case(url, url, {"creates_namespaces": "true"}, wrong, stale, {"form": "rights"})


@case
def make_link(desk):
    url = f"/users/{desk.user()}"
    return Case(url, "/link", stale=(desk.doing("PATCH", url, disabled=True), "is disabled"))


@case
def offboard_from_form(desk):
    url = f"/users/{(name := desk.user())}/offboarding"
    stale = desk.doing("PUT", f"/namespaces/{desk.ns}/members/{name}", role="reader"), "now holds what is listed"
    return Case(url, url, wrong=({"successor": "nobody"}, "no user nobody"), stale=stale)


@case
def add_namespace(desk):
    taken = desk.doing("POST", "/namespaces", name=(name := unique("space"))), "not available"
    return Case("/namespaces", "/namespaces", {"name": name}, ({"name": "a b", "private": "true"}, "a b"), taken)


@case
def change_privacy(desk):
    url = f"/namespaces/{desk.office.admin.namespace()}"
    return Case(url, "/privacy", stale=(desk.doing("PATCH", url, private=True), "is now private"))


@case
def give_role(desk):
    url, name = f"/namespaces/{desk.ns}", desk.user()
    stale = desk.doing("PUT", f"{url}/members/{name}", role="owner"), f"{name} is now its owner"
    return Case(url, "/members", {"user": name}, ({"user": "nobody", "role": "owner"}, "no user nobody"), stale)


@case
def take_role(desk):
    url, name = f"/namespaces/{desk.ns}", desk.user()
    desk.api("PUT", f"{url}/members/{name}", role="reader")
    stale = desk.doing("PUT", f"{url}/members/{name}", role="owner"), f"{name} is now its owner"
    return Case(url, "/remove", stale=stale, having={"user": name})


@case
def make_token(desk):
    return Case(
        "/tokens", "/tokens", {"label": "CI"}, ({"label": "CI", "scope": "publish", "days": "3 months"}, "a number")
    )


@case
def end_token(desk):
    url = f"/tokens/{desk.office.admin.mint().info['id']}"
    return Case("/tokens", f"{url}/revoke", stale=(desk.doing("DELETE", url), "is revoked"))


@case
def answer_device_login(desk):
    code = desk.api("POST", "/device-logins", device="laptop")["user_code"]
    stale = lambda: desk.office.ann.submit("/device", code=code, answer="deny"), "No login is waiting"
    approvals = "SELECT COUNT(*) FROM audit WHERE action = 'device-login.approve'"
    return Case(f"/device?code={code}", "/device", stale=stale, having={"answer": "approve"}, deeds=approvals)


@case
def policy_submit(desk):
    stale = desk.doing("PUT", "/policy", text=f"# {unique('theirs')}"), "while you were editing"
    wrong = {"text": "deny = [", "note": "Mine", "do": "set"}, "TOML"
    return Case("/policy", "/policy", {"text": f"# {unique('mine')}", "do": "set"}, wrong, stale)


@case
def policy_exception_add(desk):
    good = {"root": desk.published().root, "reason": "For now"}
    return Case("/policy", "/exceptions", good, (good | {"lasts": "3 months"}, "not a duration"))


@case
def policy_exception_end(desk):
    added = desk.api("POST", "/policy/exceptions", root=desk.published().root, reason="For now", lasts="1h")
    url = f"/policy/exceptions/{added['id']}"
    return Case("/policy", f"{url}/end", stale=(desk.doing("DELETE", url), "No exception"))


@case
def review_rule(desk):
    url = f"/reviews/{desk.review()}"
    stale = desk.doing("PUT", f"{url}/ruling", approve=False, note="Too wide"), "admin has declined"
    return Case("/reviews", url, {"do": "approve"}, ({"do": "decline", "note": " "}, "Write a note"), stale)


@case
def appeal_add(desk):
    about = desk.finding()
    stale = desk.doing("POST", "/appeals", **about), "appealed already"
    # An admin is offered the waiver instead, so the author sends this one.
    return Case(
        f"/appeals?decision={about['decision']}",
        "/appeals",
        {"reason": "Mistaken"},
        ({"reason": " "}, "reason"),
        stale,
        {"finding": about["finding"]},
        deeds=f"SELECT COUNT(*) FROM audit WHERE actor = '{desk.author.name}'",
        sender=Visitor(desk.office.server, desk.author.name),
    )


@case
def appeal_decline(desk):
    number = desk.author.api.ok("POST", "/appeals", **(about := desk.finding()))["id"]
    stale = desk.doing("POST", "/waivers", **about, lasts="1h"), "no longer open"
    return Case("/appeals", f"/appeals/{number}/decline", {"reason": "It stands"}, ({"reason": " "}, "reason"), stale)


@case
def waiver_add(desk):
    number = desk.author.api.ok("POST", "/appeals", **(about := desk.finding()))["id"]
    stale = desk.doing("PUT", f"/appeals/{number}/refusal", reason="It stands"), "admin has declined"
    wrong = {"reason": "A lab", "lasts": "3 months"}, "not a duration"
    return Case("/appeals", "/waivers", {"reason": "A lab"}, wrong, stale, {"finding": about["finding"]})


@case
def waiver_end(desk):
    url = f"/waivers/{desk.api('POST', '/waivers', **desk.finding(), lasts='1h')['id']}"
    return Case("/appeals", f"{url}/end", stale=(desk.doing("DELETE", url), "No waiver"))


@case
def revoke_from_preview(desk):
    subject = f"{desk.published().skill}@1.0.0"
    stale = desk.doing("POST", "/revocations", subject=subject, reason="Theirs"), 'already ("Theirs")'
    return Case(f"/incidents?subject={subject}", "/revocations", {"reason": "Mine"}, ({"reason": " "}, "reason"), stale)


@case
def yank_from_preview(desk):
    subject = f"{desk.published().skill}@1.0.0"
    stale = lambda: desk.author("yank", subject, "--reason", "Theirs"), 'is yanked ("Theirs")'
    return Case(f"/incidents?subject={subject}", "/yanks", {"reason": "Mine"}, ({"reason": " "}, "reason"), stale)


@case
def skill_deprecate(desk):
    page = f"/skills/{desk.published().skill}"
    stale = desk.doing("PUT", f"{page}/deprecation", reason="Theirs"), 'is deprecated ("Theirs.")'
    wrong = {"reason": "Mine", "successor": "two words"}, "two words"
    return Case(page, "/deprecation", {"reason": "Mine"}, wrong, stale)


@case
def share_link(desk):
    return Case(f"/skills/{desk.published().skill}", "/share", wrong=({"lasts": "3 months"}, None))


@case
def issue_from_form(desk):
    good = {"skill": desk.published().skill, "task": "invoice-1"}
    return Case(
        "/grants", "/grants", good, (good | {"ceiling": "[{", "seconds": "900"}, "The ceiling"), having={"task": ""}
    )


@case
def renew_from_form(desk):
    url, reviewed = desk.outdated_grant()
    return Case(url, "/renew", stale=(desk.doing("POST", f"{url}/renewal", reviewed=reviewed), "is replaced"))


@case
def revoke_from_form(desk):
    url = f"/grants/{desk.office.grant(desk.published().skill)}"
    return Case(url, "/revoke", stale=(desk.doing("POST", f"{url}/revocation"), "revoked"))


@case
def settle_from_form(desk):
    grant, effect = desk.office.grant(desk.published().skill), {"op": "pay"}
    url = f"/operations/{desk.api('POST', f'/grants/{grant}/operations', effect=effect)['reservation']}"
    desk.api("POST", f"{url}/commit", effect=effect)
    desk.api("PUT", f"{url}/settlement", settlement="INDETERMINATE")
    stale = desk.doing("PUT", f"{url}/settlement", settlement="ABORTED"), "already settled as ABORTED"
    return Case(f"/grants/{grant}", "/settle", stale=stale, having={"settlement": "COMMITTED"})


@case
def add_account(desk):
    admitted = desk.published()
    account = MemoryWriter(contract_ticket(admitted.skill, admitted.root, Task(), AllowList())).finished()
    return Case(
        "/accounts",
        "/accounts",
        wrong=({"files": {"account": b"x" * 1_500_000}}, "account"),
        files={"account": account},
    )


@case
def webhook_add(desk):
    wrong = {"url": desk.office.url, "label": "Alerts", "events": ["skill.rejected", "version.revoked"]}
    return Case(
        "/webhooks", "/webhooks", {"url": desk.office.receiver.url, "namespace": desk.ns}, (wrong, "may not go")
    )


@case
def webhook_change(desk):
    url, wrong = desk.webhook(), ({"url": "no address", "events": ["version.yanked"]}, "http")
    return Case(url, url, {"label": "Mine"}, wrong, (desk.doing("PATCH", url, label="Theirs"), 'now "Theirs"'))


@case
def webhook_take_over(desk):
    url = desk.webhook(keeper := desk.office.admin.person())
    desk.api("PATCH", f"/users/{keeper.name}", disabled=True)
    return Case(url, "/take-over", stale=(desk.doing("PATCH", url, take_over=True), "changed after you opened"))


@case
def webhook_remove(desk):
    url = desk.webhook()
    return Case(url, "/remove", stale=(desk.doing("PATCH", url, label="Theirs"), 'now "Theirs"'))


@case
def webhook_ping(desk):
    url = desk.webhook()
    return Case(
        "/webhooks?after=" + str(int(url.rpartition("/")[2]) - 1),
        f"{url}/ping",
        stale=(desk.doing("DELETE", url), "no webhook"),
    )


@case
def webhook_resend(desk):
    url = desk.webhook()
    desk.api("POST", f"{url}/pings")
    eventually(lambda: desk.api("GET", f"{url}/deliveries")["items"][0]["attempts"], "the test message")
    return Case(url, "/resend", stale=(desk.doing("DELETE", url), "no webhook"), deeds="")


@case
def mirror_add(desk):
    good = {"address": one_skill(desk.office.folder), "namespace": unique("vendor")}
    wrong = good | {"every": "often", "exclude": "a, b"}, "often"
    return Case("/mirrors", "/mirrors", good, wrong, (desk.doing("POST", "/mirrors", **good), "is a mirror of"))


@case
def mirror_change(desk):
    url, _ = desk.mirror()
    stale = desk.doing("PATCH", url, options={"review": "all"}), "admin has saved other settings"
    return Case(url, url, {"every": "6h"}, ({"ref": "two words", "every": "2h"}, "not a branch"), stale)


@case
def mirror_sync(desk):
    url, _ = desk.mirror()
    return Case(url, "/sync", stale=(desk.doing("DELETE", url), "has no mirror"), deeds="")


@case
def mirror_remove(desk):
    url, _ = desk.mirror()
    return Case(url, "/remove", stale=(desk.doing("PATCH", url, token="t"), "admin has saved other settings"))


@case
def mirror_sign(desk):
    """Not Ann's, since the publish that follows would count among her deeds in the next case."""
    _, draft = desk.mirror()
    stale = desk.doing("PUT", f"{draft}/decline", reason="Too wide"), "Declined by admin: Too wide"
    deeds = "SELECT COUNT(*) FROM audit WHERE action = 'mirror.sign'"
    return Case(draft, "/sign", stale=stale, deeds=deeds, sender=Visitor(desk.office.server))


@case
def draft_decline(desk):
    _, draft = desk.mirror()
    stale = desk.doing("PUT", f"{draft}/decline", reason="Too wide"), "no longer waits"
    return Case(draft, "/decline", {"reason": "Odd"}, ({"reason": " "}, "reason"), stale)


@pytest.fixture(scope="module")
def desk(office):
    yield Desk(office)
    office.set_policy("")


def test_every_form_has_a_case(office):
    storage = office.server.storage()
    rules = create_app(Registry(storage, lambda _: None)).url_map.iter_rules()
    storage.database.close()
    views = {rule.endpoint.partition(".")[2] for rule in rules if "POST" in rule.methods and rule.endpoint in AUDIENCES}
    assert views - BETWEEN_SESSIONS == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_form_does_nothing_when_wrong_or_stale_and_once_when_repeated(office, desk, name):
    def opened():
        it = CASES[name](desk)
        return it, (it.sender or office.ann).form(it.page, it.action, **it.having)

    def deeds():
        return sql(office.server, it.deeds)[0][0] if it.deeds else None

    it, form = opened()
    before = deeds()
    if it.wrong:
        typed, why = it.wrong
        answer = form.send(**typed)
        [again] = (each for each in forms_in(answer) if each.refusal)
        assert (answer.status_code in (400, 404), again.action, deeds()) == (True, form.action, before)
        if why:
            assert why in again.refusal
            assert {
                key: value for key, value in typed.items() if key not in ("do", "files")
            }.items() <= again.values.items()
    if it.stale:
        it.stale[0]()
        assert it.stale[1] in words(form.send(it.files, **it.good))
        assert deeds() == before
        it, form = opened()

    before, first = deeds(), form.send(it.files, **it.good)
    assert (first.status_code, "refusal" in first.text) == (200, False), words(first)
    after = deeds()
    assert not it.deeds or after > before
    assert "was not carried out a second time" in words(form.send(it.files, **it.good))
    assert deeds() == after


@pytest.mark.parametrize(
    ("page", "typed", "why"),
    [
        ("/decisions", {"skill": "no-such", "outcome": "rejected"}, "write its whole name"),
        ("/grants", {"skill": "no-such"}, "write its whole name"),
        ("/audit", {"skill": "two words", "actor": "ann"}, "two words"),
        ("/audit", {"since": "yesterday"}, "not a time"),
        ("/diff", {"before": "1.0.0", "after": "1.0.1"}, "write NS/NAME@VERSION"),
        ("/catalogue", {"package": "pypdf@seven", "q": "pdf"}, "seven"),
        ("/who-uses", {"q": "shell.exce"}, "Did you mean"),
        ("/incidents", {"subject": "pypdf@7"}, "Say what"),
        ("/device", {"code": "BCDF"}, "No login is waiting"),
        ("/appeals", {"decision": "99999"}, "no such decision"),
    ],
)
def test_filter_is_answered_beside_itself_and_keeps_what_was_typed(office, page, typed, why):
    assert why in form_in(office.ann.get(page, params=typed), page, **typed).refusal


def test_filters_take_a_short_name_and_the_audit_log_only_that_skill(office, desk):
    skill = desk.published().skill
    desk.author.publish(f"{skill}-two")
    desk.author("yank", f"{skill}@1.0.0", "--reason", "Déjà vu")
    grant, short = office.grant(f"{skill}-two"), skill.partition("/")[2]
    assert grant in office.ann.read(f"/grants?skill={short}-two")
    for page in (f"/decisions?skill={short}", f"/audit?skill={skill}"):
        assert (f"{skill}" in office.ann.read(page), f"{skill}-two" in office.ann.read(page)) == (True, False)
    exported = office.ann.get(f"/audit.csv?skill={skill}").content
    assert (exported[:3], "Déjà vu".encode() in exported) == (b"\xef\xbb\xbf", True)


def test_typo_in_the_policy_does_not_pass_for_having_seen_a_colleagues_change(office, desk):
    form = office.ann.form("/policy", "/policy")
    office.set_policy(theirs := f"# {unique('theirs')}")
    corrected = form_in(form.send(text="deny = [", do="set"), "/policy", office.ann)
    answer = corrected.send(text="# mine", do="set")
    assert (answer.status_code, desk.api("GET", "/policy")["text"].strip()) == (409, theirs)
    assert f"+{theirs}" in words(answer)
    form_in(answer, "/policy", office.ann).send(do="set")
    assert desk.api("GET", "/policy")["text"].strip() == "# mine"


def test_api_overturns_a_colleagues_ruling_only_when_told_to(office, desk):
    review = desk.review()
    desk.api("PUT", f"/reviews/{review}/ruling", approve=False, note="Too wide")
    appeal = desk.author.api.ok("POST", "/appeals", **(about := desk.finding()))["id"]
    desk.api("PUT", f"/appeals/{appeal}/refusal", reason="It stands")
    for method, url, body in (
        ("PUT", f"/reviews/{review}/ruling", {"approve": True}),
        ("POST", "/waivers", about | {"lasts": "1h"}),
    ):
        assert "admin has declined" in office.ann_api.request(method, url, json=body).json()["detail"]
        office.ann_api.ok(method, url, **body, overturn=True)


def test_ending_one_of_two_exceptions_does_not_say_that_the_policy_holds(office, desk):
    asked = {"root": desk.published().root, "reason": "For now", "lasts": "1h"}
    first, second = (desk.api("POST", "/policy/exceptions", **asked)["id"] for _ in range(2))
    said = [words(office.ann.form("/policy", f"/exceptions/{number}/end").send()) for number in (first, second)]
    assert ["The policy holds for" in text for text in said] == [False, True]


def test_webhook_that_is_asked_to_wait_says_so_and_until_when(office, desk):
    url = desk.webhook(path="/busy")
    office.ann.form(url, "/ping").send()
    eventually(lambda: "Paused until" in office.ann.read(url), "the pause")
    page = words(office.ann.form(url, "/ping").send())
    assert (re.search("waits until .* next attempt at", page) is not None, "on its way" in page) == (True, False)
    desk.api("DELETE", url)


def test_grant_gets_no_default_in_place_of_a_validity_that_cannot_be_read(office, desk):
    answer = office.ann.form("/grants", "/grants", task="").send(skill="any/skill", seconds="3 months")
    assert (answer.status_code, '"3 months" will not do' in words(answer)) == (400, True)


def test_account_past_its_limit_is_refused_as_an_account(office):
    page = words(office.ann.form("/accounts", "/accounts").send({"account": b"x" * 9_000_000}))
    assert ("8 MiB" in page.partition("Runs")[0], "packed skill" in page) == (True, False)


def test_double_click_issues_one_grant_and_a_reload_makes_no_second_token(office, desk):
    skill, label = desk.published().skill, unique("laptop")
    with browser_page() as page:
        sign_in(page, link_for(office.server, "ann"))
        page.goto(f"{office.url}/grants")
        page.get_by_label("Skill to authorize").fill(skill)
        page.get_by_role("button", name="Issue grant").dblclick()
        page.get_by_text("Grant issued").wait_for()
        office.token_from(page, "ann", label)
        page.reload()
        page.get_by_text("was not carried out a second time").wait_for()
        assert page.get_by_text(label).count() == 1
    assert len(desk.api("GET", f"/grants?skill={skill}")["grants"]) == 1
