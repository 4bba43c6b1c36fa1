"""How the client tells its caller what it is doing."""


class Reporter:
    """Says nothing. The command line's subclass prints."""

    def __call__(self, phrase: str) -> None:
        """What is happening now. The next phrase replaces it."""

    def notice(self, sentence: str) -> None:
        """Something that the user should read, such as a newly pinned fingerprint."""


SILENT = Reporter()
