"""Requests for the small catalogue, where `legal` and `finance` do not report and `quoting` does, and a handler."""

LEGAL = "check this contract"
QUOTE = "freight to Oslo"


def saying(*pieces, then=None):
    def handle(job):
        for piece in pieces:
            job.stream(piece)
        if then:
            raise then

    return handle
