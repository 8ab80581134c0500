"""The certificate authorities that HTTPS calls trust."""

import ssl

import httpx


def https_context() -> ssl.SSLContext:
    """Trust the public authorities as well as those of the system and `SSL_CERT_FILE`.

    By itself httpx trusts only that file when it is set, so naming a private authority would break every public call.
    """
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    return context
