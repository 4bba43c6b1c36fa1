"""The version check that every stored format here shares."""


def check_format(found: int, known: int = 1) -> None:
    """For `__post_init__`, where decoding turns the ValueError into a sentence about the document."""
    if found != known:
        raise ValueError(f"it has format {found}, and this version of Skillbound reads only format {known}")
