"""The page of the audit log, and its exports."""

from flask import Response, request

from ...core.audit_export import Format
from ...core.people import AuditFilter
from .. import auditing
from ..context import registry
from .forms import queried
from .frame import navigation, page, render, this_page
from .sessions import actor

navigation("Audit log", "/audit", 60, when=auditing.may_read)


@page("/audit")
def show_audit() -> Response:
    with registry().database.read() as connection:
        found = auditing.listed(connection, actor(), wanted := queried(AuditFilter))
    return render("audit.html", found=found, wanted=wanted, filters=this_page(after="").removeprefix(request.path))


@page("/audit.<any(csv, jsonl):form>")
def download_audit(form: Format) -> Response:
    return auditing.download(registry().database, actor(), queried(AuditFilter), form)
