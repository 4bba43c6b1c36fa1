"""The standard library's top-level modules, whichever Python the server and the target run."""

import sys

_OTHER_VERSIONS = """
    _interpchannels _interpqueues _interpreters _pyrepl _zstd aifc annotationlib asynchat asyncore audioop binhex cgi
    cgitb chunk compression crypt distutils dummy_threading formatter imghdr imp lib2to3 mailcap msilib nis nntplib
    ossaudiodev pipes profiling smtpd sndhdr spwd sunau telnetlib uu xdrlib __main__
"""
STDLIB = sys.stdlib_module_names | frozenset(_OTHER_VERSIONS.split())


def is_stdlib(dotted: str) -> bool:
    return dotted.partition(".")[0] in STDLIB
